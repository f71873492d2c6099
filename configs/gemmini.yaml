# Gemmini's default configuration: Genc et al., "Gemmini: enabling systematic deep-learning
# architecture evaluation via full-stack integration", DAC 2021. What "published" and "assumed" mean
# is in tpu-v3.yaml. "Calibrated" is fitted to the cycles of its RTL; see docs/trust/accuracy.md.
name: gemmini
description: Gemmini's default, a 16x16 int8 MXU beside a RISC-V core
process: 22 nm              # published
clock: 1 GHz                # published
launch: 1.5 us              # calibrated: the RISC-V core works out the tiles and issues the commands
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
  banks: 6                  # published: 4 in the scratchpad, and 2 in the accumulator
  buffers:
    activations: 192 KiB    # published: one scratchpad of 256 KiB. Its split is assumed; the
    weights: 64 KiB         # library's tiles of a convolution are mostly activations
    sums: 64 KiB            # published
dma:
  setup: 30 ns              # assumed
  outstanding: 8            # published: the queue of load commands
bus:
  request: 64 B             # published
  requests: 16              # published
  cache: 512 KiB            # published: the L2
  hit: 100 ns               # calibrated, as is the next; both include the TLB and the DMA's own steps
  miss: 200 ns
hbm: {standard: ddr3, capacity: 4 GiB}  # assumed: about what its 128-bit bus carries
link: {dimensions: 0}
energy: {low_leakage_sram: true}  # assumed
compiler:
  greedy_tiles: true        # published: as its library does
  command_cycles: 16        # calibrated; it is also what loading a fold takes
  taps_share_fold: true     # assumed, as are the next two
  swap_operands: false
  depthwise_on_vector: false
