# Tan and Le, "EfficientNet: Rethinking Model Scaling for Convolutional Neural Networks", as
# torchvision builds it.
name: efficientnet-b4
description: EfficientNet-B4, an image classifier
vars: {image_size: 380, classes: 1000}
inputs:
  image: [batch, 3, image_size, image_size]

blocks:
  squeeze_excite:
    args: {squeezed: ~}
    vars: {features: dim(1)}
    layers:
      - global_avg_pool: {keep: true}
      - conv: {name: reduce, filters: squeezed, kernel: 1, bias: true, then: silu}
      - conv: {name: restore, filters: features, kernel: 1, bias: true, then: sigmoid}
      - mul: in
  mbconv:
    args: {width: ~, kernel: ~, first_stride: 2, expansion: 6}
    vars: {features: dim(1), stride: first_stride if index == 0 else 1}
    layers:
      - conv: {name: expand, if: expansion > 1, filters: expansion * features, kernel: 1,
               then: [batch_norm, silu]}
      - depthwise: {kernel: kernel, stride: stride, padding: kernel // 2, then: [batch_norm, silu]}
      - squeeze_excite: features // 4
      - conv: {name: project, filters: width, kernel: 1, then: batch_norm}
      - add: {with: in, if: stride == 1 and features == width}

layers:
  - conv: {name: stem, filters: 48, kernel: 3, stride: 2, padding: 1, then: [batch_norm, silu]}
  - mbconv: {name: stage1, repeat: 2, width: 24, kernel: 3, first_stride: 1, expansion: 1}
  - mbconv: {name: stage2, repeat: 4, width: 32, kernel: 3}
  - mbconv: {name: stage3, repeat: 4, width: 56, kernel: 5}
  - mbconv: {name: stage4, repeat: 6, width: 112, kernel: 3}
  - mbconv: {name: stage5, repeat: 6, width: 160, kernel: 5, first_stride: 1}
  - mbconv: {name: stage6, repeat: 8, width: 272, kernel: 5}
  - mbconv: {name: stage7, repeat: 2, width: 448, kernel: 3, first_stride: 1}
  - conv: {name: head, filters: 1792, kernel: 1, then: [batch_norm, silu]}
  - global_avg_pool
  - dense: {name: classifier, features: classes, bias: true}
