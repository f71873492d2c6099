# XLA's rules on every TPU. What differs between generations is in the profiles that extend this one.
# The sources, and what "assumed" and "calibrated" mean, are in ../tpu-v3.yaml. "Inferred" is a rule
# that was chosen because measured times show it; docs/trust/accuracy.md says what each is worth.
compiler:
  taps_share_fold: false    # inferred from the convolutions in four tables of v3
  swap_operands: true       # assumed
  pack_groups: true         # assumed
  depthwise_on_vector: true # assumed
  fusion: true              # CACM
  serial_steps: true        # inferred: a core has one instruction stream
  tiles_wait: true          # inferred: every kernel has its tiles in the same scoped VMEM
  vector_window: 4 MiB      # inferred: NPUsim's traces of a v5e show this window for weights
  expert_tile_rows: 512     # calibrated on v6e; JAX's grouped matmul has such fixed tiles
  collective_matmul: false  # calibrated on v5p pods
  reduction_ends_fusion: true  # NPUsim's traces of a v5e
  layout_lanes: 128         # XLA
  layout_sublanes: 8        # XLA
