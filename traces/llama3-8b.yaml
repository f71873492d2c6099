# Grattafiori et al., "The Llama 3 Herd of Models".
name: llama3-8b
description: Llama 3 8B, a language model with grouped-query attention
vars: {seq: 1024, decode: false, depth: 32, width: 4096, hidden: 14336, heads: 32, kv_heads: 8,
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
