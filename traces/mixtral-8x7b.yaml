# Jiang et al., "Mixtral of Experts".
name: mixtral-8x7b
description: Mixtral 8x7B, a language model whose tokens each use 2 of 8 experts
vars: {seq: 1024, decode: false, depth: 32, width: 4096, hidden: 14336, heads: 32, kv_heads: 8,
       experts: 8, chosen: 2, vocabulary: 32000,
       new: 1 if decode else seq, cached: seq if decode else 0}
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
      - experts: {name: mlp, count: experts, chosen: chosen, hidden: hidden,
                  activation: silu, gated: true}
      - add: attended

layers:
  - embedding: {name: words, rows: vocabulary, features: width}
  - decoder: {name: layer, repeat: depth}
  - rms_norm
  - dense: {name: head, features: vocabulary}
