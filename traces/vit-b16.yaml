# Dosovitskiy et al., "An Image is Worth 16x16 Words". The table of positions follows the image size.
name: vit-b16
description: ViT-B/16, a vision transformer
vars: {image_size: 224, patch: 16, depth: 12, width: 768, heads: 12, classes: 1000}
inputs:
  image: [batch, 3, image_size, image_size]

blocks:
  encoder:
    layers:
      - layer_norm
      - self_attention: {name: attention, heads: heads, bias: true}
      - add: {name: attended, with: in}
      - layer_norm
      - feed_forward: {name: mlp, hidden: 4 * width, bias: true}
      - add: attended

layers:
  - conv: {name: patches, filters: width, kernel: patch, stride: patch, bias: true,
           then: [flatten: 2, transpose: [0, 2, 1]]}
  - class_token
  - positions: dim(1)
  - encoder: {name: layer, repeat: depth}
  - layer_norm
  - first_token
  - dense: {name: classifier, features: classes, bias: true}
