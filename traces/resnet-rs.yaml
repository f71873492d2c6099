# Bello et al., "Revisiting ResNets: Improved Training and Scaling Strategies". The defaults are
# ResNet-RS-50's; depth1 to depth4 count the blocks of each stage.
name: resnet-rs
description: ResNet-RS, an image classifier with a deep stem and squeeze-and-excitation
vars: {image_size: 160, classes: 1000, depth1: 3, depth2: 4, depth3: 6, depth4: 3}
inputs:
  image: [batch, 3, image_size, image_size]

blocks:
  stem:
    layers:
      - conv: {filters: 32, kernel: 3, stride: 2, padding: 1, then: [batch_norm, relu]}
      - conv: {filters: 32, kernel: 3, padding: 1, then: [batch_norm, relu]}
      - conv: {filters: 64, kernel: 3, padding: 1, then: [batch_norm, relu]}
      - conv: {filters: 64, kernel: 3, stride: 2, padding: 1, then: [batch_norm, relu]}
  squeeze_excite:
    args: {width: ~}
    layers:
      - global_avg_pool: {keep: true}
      - conv: {name: reduce, filters: width, kernel: 1, bias: true, then: relu}
      - conv: {name: restore, filters: 4 * width, kernel: 1, bias: true, then: sigmoid}
      - mul: in
  bottleneck:
    args: {width: ~, halves: true}
    vars: {stride: 2 if halves and index == 0 else 1}
    layers:
      - conv: {name: conv1, filters: width, kernel: 1, then: [batch_norm, relu]}
      - conv: {name: conv2, filters: width, kernel: 3, stride: stride, padding: 1,
               then: [batch_norm, relu]}
      - conv: {name: conv3, filters: 4 * width, kernel: 1, then: batch_norm}
      - squeeze_excite: width
      - avg_pool: {from: in, if: stride > 1, kernel: stride}
      - conv: {name: shortcut, if: index == 0, filters: 4 * width, kernel: 1, then: batch_norm}
      - add: squeeze_excite
      - relu

layers:
  - stem
  - bottleneck: {name: stage1, repeat: depth1, width: 64, halves: false}
  - bottleneck: {name: stage2, repeat: depth2, width: 128}
  - bottleneck: {name: stage3, repeat: depth3, width: 256}
  - bottleneck: {name: stage4, repeat: depth4, width: 512}
  - global_avg_pool
  - dense: {name: classifier, features: classes, bias: true}
