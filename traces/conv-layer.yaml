name: conv-layer
description: One 3x3 convolution that keeps the shape of its input
batch: 64
vars: {image_size: 56, features: 64}
inputs:
  image: [batch, features, image_size, image_size]

layers:
  - conv: {filters: features, kernel: 3, padding: 1}
