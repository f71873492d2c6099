# He et al., "Deep Residual Learning for Image Recognition". In v1.5 the 3x3 convolution strides.
name: resnet50
description: ResNet-50 v1.5, an image classifier
vars: {image_size: 224, classes: 1000}
inputs:
  image: [batch, 3, image_size, image_size]

blocks:
  bottleneck:
    args: {width: ~, first_stride: 2}
    vars: {stride: first_stride if index == 0 else 1}
    layers:
      - conv: {name: conv1, filters: width, kernel: 1, then: [batch_norm, relu]}
      - conv: {name: conv2, filters: width, kernel: 3, stride: stride, padding: 1,
               then: [batch_norm, relu]}
      - conv: {name: conv3, filters: 4 * width, kernel: 1, then: batch_norm}
      - conv: {name: shortcut, from: in, if: index == 0, filters: 4 * width, kernel: 1,
               stride: stride, then: batch_norm}
      - add: conv3
      - relu

layers:
  - conv: {name: stem, filters: 64, kernel: 7, stride: 2, padding: 3, then: [batch_norm, relu]}
  - max_pool: {kernel: 3, stride: 2, padding: 1}
  - bottleneck: {name: stage1, repeat: 3, width: 64, first_stride: 1}
  - bottleneck: {name: stage2, repeat: 4, width: 128}
  - bottleneck: {name: stage3, repeat: 6, width: 256}
  - bottleneck: {name: stage4, repeat: 3, width: 512}
  - global_avg_pool
  - dense: {name: classifier, features: classes, bias: true}
