name: vector
description: One pass of the vector unit; `kind` 0 adds, 1 is a sigmoid, 2 normalizes rows, and 3 is a GELU
vars: {kind: 0, planes: 12, rows: 1024, columns: 1024}
inputs:
  x: [batch * planes, rows, columns]

blocks:
  sum:
    inputs:
      y: [batch * planes, rows, columns]
    layers:
      - add: {from: [in, y]}

layers:
  - sum: {if: kind == 0}
  - sigmoid: {if: kind == 1}
  - layer_norm: {if: kind == 2, scale: false, shift: false}
  - gelu: {if: kind == 3}
