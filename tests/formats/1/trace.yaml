format: 1
name: net
batch: 2
vars: {width: 8}
inputs:
  image: [batch, 3, 16, 16]
layers:
  - conv: {name: stem, filters: width, kernel: 3, stride: 2, padding: 1, then: relu}
  - depthwise: {name: mix, repeat: 2, kernel: 3, padding: same}
  - max_pool: 2
  - flatten
  - dense: {name: head, features: 10, bias: true}
  - softmax
