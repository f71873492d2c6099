# Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks".
name: mobilenet-v2
description: MobileNetV2, an image classifier
vars: {image_size: 224, classes: 1000}
inputs:
  image: [batch, 3, image_size, image_size]

blocks:
  inverted_residual:
    args: {width: ~, first_stride: 2, expansion: 6}
    vars: {features: dim(1), stride: first_stride if index == 0 else 1}
    layers:
      - conv: {name: expand, if: expansion > 1, filters: expansion * features, kernel: 1,
               then: [batch_norm, relu6]}
      - depthwise: {kernel: 3, stride: stride, padding: 1, then: [batch_norm, relu6]}
      - conv: {name: project, filters: width, kernel: 1, then: batch_norm}
      - add: {with: in, if: stride == 1 and features == width}

layers:
  - conv: {name: stem, filters: 32, kernel: 3, stride: 2, padding: 1, then: [batch_norm, relu6]}
  - inverted_residual: {name: stage1, width: 16, first_stride: 1, expansion: 1}
  - inverted_residual: {name: stage2, repeat: 2, width: 24}
  - inverted_residual: {name: stage3, repeat: 3, width: 32}
  - inverted_residual: {name: stage4, repeat: 4, width: 64}
  - inverted_residual: {name: stage5, repeat: 3, width: 96, first_stride: 1}
  - inverted_residual: {name: stage6, repeat: 3, width: 160}
  - inverted_residual: {name: stage7, width: 320, first_stride: 1}
  - conv: {name: head, filters: 1280, kernel: 1, then: [batch_norm, relu6]}
  - global_avg_pool
  - dense: {name: classifier, features: classes, bias: true}
