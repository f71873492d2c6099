# Kolesnikov et al., "Big Transfer (BiT)". The defaults are BiT-R50x1's. A norm over each feature's
# pixels stands in for its group norm, and its weights are taken as already standardized.
name: big-transfer
description: BiT, a ResNet that normalizes before each convolution, of any depth and width
vars: {image_size: 224, times: 1, depth1: 3, depth2: 4, depth3: 6, depth4: 3, classes: 1000}
inputs:
  image: [batch, 3, image_size, image_size]

blocks:
  activate:
    vars: {channels: dim(1)}
    parameters: {gamma: [channels], beta: [channels]}
    layers:
      - layer_norm: {name: norm, axes: [2, 3], scale: false, shift: false}
      - mul: {with: gamma, axis: 1}
      - add: {with: beta, axis: 1}
      - relu
  bottleneck:
    args: {width: ~, halves: true}
    vars: {stride: 2 if halves and index == 0 else 1}
    layers:
      - activate: {name: activated}
      - conv: {name: shortcut, if: index == 0, filters: 4 * width, kernel: 1, stride: stride}
      - conv: {name: conv1, from: activated, filters: width, kernel: 1, then: activate}
      - conv: {name: conv2, filters: width, kernel: 3, stride: stride, padding: 1, then: activate}
      - conv: {name: conv3, filters: 4 * width, kernel: 1}
      - add: {name: projected, if: index == 0, with: shortcut}
      - add: {name: residual, if: index > 0, with: in}

layers:
  - conv: {name: stem, filters: 64 * times, kernel: 7, stride: 2, padding: 3}
  - max_pool: {kernel: 3, stride: 2, padding: 1}
  - bottleneck: {name: stage1, repeat: depth1, width: 64 * times, halves: false}
  - bottleneck: {name: stage2, repeat: depth2, width: 128 * times}
  - bottleneck: {name: stage3, repeat: depth3, width: 256 * times}
  - bottleneck: {name: stage4, repeat: depth4, width: 512 * times}
  - activate
  - global_avg_pool
  - dense: {name: classifier, features: classes, bias: true}
