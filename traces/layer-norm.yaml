name: layer-norm
description: One layer normalization of each row of a matrix
vars: {rows: 2048, columns: 768}
inputs:
  x: [batch * rows, columns]

layers:
  - layer_norm
