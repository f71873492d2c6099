# Unlike a layer of bert-base, this has no padding mask, and ReLU in place of GELU.
name: bert-block
description: One encoder block with the sizes of BERT-base
vars: {seq: 512, width: 768, heads: 12, hidden: 4 * width}
tokens: batch * seq
inputs:
  x: [batch * seq, width]
constants: {root_of_head_size: []}

blocks:
  project:
    layers:
      - dense: {features: width, bias: true}
      - reshape: [batch, seq, heads, width / heads]

layers:
  - project: {name: q, then: {transpose: [0, 2, 1, 3]}}
  - project: {name: k, from: x}
  - project: {name: v, from: x, then: {transpose: [0, 2, 1, 3]}}
  - transpose: {from: k, order: [0, 2, 3, 1]}
  - matmul: {name: scores, from: [q, transpose]}
  - div: root_of_head_size
  - softmax
  - matmul: {name: mix, with: v, then: [transpose: [0, 2, 1, 3], reshape: [batch * seq, width]]}
  - dense: {name: out, features: width, bias: true}
  - add: {name: attended, with: x, then: layer_norm}
  - dense: {name: up, features: hidden, bias: true, then: relu}
  - dense: {name: down, features: width, bias: true}
  - add: {with: attended, then: layer_norm}
