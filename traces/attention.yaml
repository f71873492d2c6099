# Vaswani et al., "Attention Is All You Need", equation 1.
name: attention
description: Scaled dot-product attention, without projections
vars: {heads: 12, seq: 512, head_size: 64}
tokens: batch * seq
inputs:
  queries: [batch * heads, seq, head_size]
  keys: [batch * heads, seq, head_size]
  values: [batch * heads, seq, head_size]
constants: {root_of_head_size: []}

layers:
  - transpose: {from: keys, order: [0, 2, 1]}
  - matmul: {name: scores, from: [queries, transpose]}
  - div: root_of_head_size
  - softmax
  - matmul: {name: mix, with: values}
