# Devlin et al., "BERT: Pre-training of Deep Bidirectional Transformers for Language Understanding".
name: bert-base
description: BERT-base, a text encoder, with its pooler
vars: {seq: 128, depth: 12, width: 768, heads: 12, vocabulary: 30522}
tokens: batch * seq
inputs:
  ids: {shape: [batch, seq], type: int32}
  segment_ids: {shape: [batch, seq], type: int32}

blocks:
  encoder:
    layers:
      - self_attention: {name: attention, heads: heads, bias: true, padding_mask: true}
      - add: {name: attended, with: in, then: layer_norm}
      - feed_forward: {name: mlp, hidden: 4 * width, bias: true}
      - add: {with: attended, then: layer_norm}

layers:
  - embedding: {name: words, rows: vocabulary, features: width}
  - embedding: {name: segments, from: segment_ids, rows: 2, features: width, then: {add: words}}
  - positions: 512
  - layer_norm
  - encoder: {name: layer, repeat: depth, output: true}
  - first_token
  - dense: {name: pooler, features: width, bias: true, then: tanh}
