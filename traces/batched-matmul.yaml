name: batched-matmul
description: Many matmuls of one shape, in which both operands are activations
vars: {matrices: 64, m: 512, n: 512, k: 64}
inputs:
  left: [batch * matrices, m, k]
  right: [batch * matrices, k, n]

layers:
  - matmul: {from: [left, right]}
