# Not a real product, but a starting point for a chip of your own. Every figure is assumed.
name: edge-npu
description: A small int8 NPU of 2 TOP/s, with 2:4 sparsity and 32 bits of LPDDR4
process: 16 nm
clock: 1 GHz
launch: 1 us
mxu: {count: 1, rows: 32, cols: 32, dataflow: ws, overlap: true, skips_zeros: true, sparsity: "2:4"}
mxu.rate: {bfloat16: 0, int8: 1}
vector: {lanes: 32, sublanes: 1, alus: 4}
vmem:
  bandwidth: 128 B/cycle
  buffers: {activations: 1 MiB, weights: 512 KiB, sums: 128 KiB}
dma: {setup: 50 ns}
hbm: {standard: lpddr4, channels: 2, capacity: 2 GiB}
link: {dimensions: 0}
energy: {low_leakage_sram: true}
compiler: {taps_share_fold: true, swap_operands: true}
