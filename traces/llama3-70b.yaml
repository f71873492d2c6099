# Grattafiori et al., "The Llama 3 Herd of Models".
name: llama3-70b
description: Llama 3 70B, a language model with grouped-query attention
vars: {seq: 1024, decode: false, depth: 80, width: 8192, hidden: 28672, heads: 64, kv_heads: 8,
       vocabulary: 128256, new: 1 if decode else seq, cached: seq if decode else 0}
tokens: batch * new
inputs:
  ids: {shape: [batch, new], type: int32}

blocks:
  decoder:
    layers:
      - rms_norm
      - self_attention: {name: attention, heads: heads, kv_heads: kv_heads, rotary: true,
                         causal: true, cache: cached}
      - add: {name: attended, with: in}
      - rms_norm
      - feed_forward: {name: mlp, hidden: hidden, activation: silu, gated: true}
      - add: attended

layers:
  - embedding: {name: words, rows: vocabulary, features: width}
  - decoder: {name: layer, repeat: depth}
  - rms_norm
  - dense: {name: head, features: vocabulary}
