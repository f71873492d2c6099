# Gemmini's default configuration: Genc et al., "Gemmini: enabling systematic deep-learning
# architecture evaluation via full-stack integration", DAC 2021. What "published" and "assumed" mean
# is in tpu-v3.yaml. Nothing here has been checked against measured times.
name: gemmini
description: Gemmini's default, a 16x16 int8 array beside a RISC-V core
process: 22 nm              # published
clock: 1 GHz                # published
launch: 100 ns              # assumed
mxu:
  count: 1                  # published
  rows: 16                  # published
  cols: 16                  # published
  dataflow: ws              # published; it can also run os
  overlap: true             # published: a PE holds two weights
  rate: {bfloat16: 0, int8: 1}  # published
vector:                     # assumed: this stands for the units that scale, activate and pool a
  lanes: 16                 # row of sums a cycle
  sublanes: 1
  alus: 2
vmem:
  bandwidth: 64 B/cycle     # assumed: a row of sums
  buffers:
    activations: 128 KiB    # published: one scratchpad of 256 KiB; its equal split is assumed
    weights: 128 KiB
    sums: 64 KiB            # published
dma: {setup: 30 ns}         # assumed
hbm: {standard: ddr3, capacity: 4 GiB}  # assumed: about what its 128-bit bus carries
link: {dimensions: 0}
energy: {low_leakage_sram: true}  # assumed
compiler: {taps_share_fold: true, swap_operands: false, depthwise_on_vector: false}  # assumed
