# The systolic array of the literature, for checking against its formulas. On R rows and C columns
# an MxNxK matmul takes:
#
#   ws   ceil(K/R) ceil(N/C) folds of M + 2R + C - 2 cycles
#   is   ceil(K/R) ceil(M/C) folds of N + 2R + C - 2 cycles
#   os   ceil(M/R) ceil(N/C) folds of K + R + C - 2 cycles, and at most R once to drain the last
name: textbook
description: One 128x128 MXU with ideal memory, whose folds do not overlap
clock: 1 GHz
launch: 0 ns

mxu: {count: 1, rows: 128, cols: 128, dataflow: ws, overlap: false}
mxu.sparsity: any           # if mxu.skips_zeros is set, as in SCALE-Sim
mxu.rate: {bfloat16: 1, float16: 1, int8: 1}
vmem: {capacity: unlimited, bandwidth: unlimited}
hbm: {model: ideal, capacity: unlimited}
compiler:
  taps_share_fold: true
  swap_operands: false
  pack_groups: false
  depthwise_on_vector: false
