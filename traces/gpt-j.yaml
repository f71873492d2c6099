# Wang and Komatsuzaki's GPT-J. The defaults are the sizes of the 6B model. Its rotary embedding, which
# turns only a quarter of each head, and its biases are left out.
name: gpt-j
description: GPT-J, a language model whose attention and MLP run side by side
vars: {seq: 2048, decode: false, depth: 28, width: 4096, heads: 16, vocabulary: 50400,
       new: 1 if decode else seq, cached: seq if decode else 0}
tokens: batch * new
inputs:
  ids: {shape: [batch, new], type: int32}

blocks:
  side_by_side:
    layers:
      - layer_norm: {name: shared}
      - self_attention: {name: attention, heads: heads, causal: true, cache: cached}
      - feed_forward: {name: mlp, from: shared, hidden: 4 * width}
      - add: {name: both, with: attention}
      - add: {name: residual, with: in}

layers:
  - embedding: {name: words, rows: vocabulary, features: width}
  - side_by_side: {name: layer, repeat: depth}
  - layer_norm
  - dense: {name: logits, features: vocabulary}
