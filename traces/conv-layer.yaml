name: conv-layer
description: One convolution, by default a 3x3 that keeps the shape of its input
batch: 64
vars: {image_size: 56, features: 64, filters: features, kernel: 3, stride: 1, padding: kernel // 2}
inputs:
  image: [batch, features, image_size, image_size]

layers:
  - conv: {filters: filters, kernel: kernel, stride: stride, padding: padding}
