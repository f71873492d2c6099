# XLA's rules on every TPU. It holds nothing that was fitted to one generation: those values are in
# the profiles that extend it, each of which extends this file alone. The sources, and what
# "assumed" and "calibrated" mean, are in ../tpu-v3.yaml.
compiler:
  taps_share_fold: false    # assumed: measured convolutions look like a fold a tap
  swap_operands: true       # assumed
  pack_groups: true         # assumed
  depthwise_on_vector: true # assumed
  fusion: true              # CACM
  serial_steps: true        # assumed: a core has one instruction stream
  tiles_wait: true          # assumed: every kernel has its tiles in the same scoped VMEM
  vector_window: 4 MiB      # NPUsim's traces of a v5e, for weights; assumed for vector work
  collective_matmul: false  # the training steps of v5p pods fit better without it; assumed elsewhere
  reduction_ends_fusion: true  # assumed: a measured softmax takes four passes over memory
  layout_lanes: 128         # XLA
  layout_sublanes: 8        # XLA
