name: softmax
description: One softmax of each row of a matrix
vars: {rows: 2048, columns: 2048}
inputs:
  x: [batch * rows, columns]

layers:
  - softmax
