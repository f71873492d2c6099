# Tolstikhin et al., "MLP-Mixer: An all-MLP Architecture for Vision". The defaults are Mixer-B/16's.
name: mlp-mixer
description: MLP-Mixer, an image classifier of dense layers over patches and over features
vars: {image_size: 224, patch: 16, depth: 12, width: 768, token_hidden: 384, classes: 1000}
inputs:
  image: [batch, 3, image_size, image_size]

blocks:
  over_tokens:
    layers:
      - layer_norm
      - transpose: [0, 2, 1]
      - feed_forward: {name: mlp, hidden: token_hidden, bias: true}
      - transpose: [0, 2, 1]
      - add: in
  over_features:
    layers:
      - layer_norm
      - feed_forward: {name: mlp, hidden: 4 * width, bias: true}
      - add: in
  mixer:
    layers: [over_tokens, over_features]

layers:
  - conv: {name: patches, filters: width, kernel: patch, stride: patch, bias: true,
           then: [flatten: 2, transpose: [0, 2, 1]]}
  - mixer: {name: layer, repeat: depth}
  - layer_norm
  - reduce_mean: {name: pool, axes: [1]}
  - dense: {name: classifier, features: classes, bias: true}
