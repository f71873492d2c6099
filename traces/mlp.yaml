# Each weight is used once an example, so small batches wait for memory.
name: mlp
description: A multilayer perceptron, four hidden layers of 2048
vars: {features: 1024, width: 2048, depth: 4, classes: 1000}
inputs:
  x: [batch, features]

layers:
  - dense: {name: hidden, repeat: depth, features: width, bias: true, then: relu}
  - dense: {name: classifier, features: classes, bias: true}
  - softmax
