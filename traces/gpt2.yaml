# Radford et al., "Language Models are Unsupervised Multitask Learners". The head shares the
# embedding's weights.
name: gpt2
description: GPT-2 (124M), a language model
vars: {seq: 256, decode: false, depth: 12, width: 768, heads: 12, vocabulary: 50257,
       new: 1 if decode else seq, cached: seq if decode else 0}
tokens: batch * new
inputs:
  ids: {shape: [batch, new], type: int32}

blocks:
  decoder:
    layers:
      - layer_norm
      - self_attention: {name: attention, heads: heads, bias: true, causal: true, cache: cached}
      - add: {name: attended, with: in}
      - layer_norm
      - feed_forward: {name: mlp, hidden: 4 * width, bias: true}
      - add: attended

layers:
  - embedding: {name: words, rows: vocabulary, features: width}
  - positions: {rows: 1024, cache: cached}
  - decoder: {name: layer, repeat: depth}
  - layer_norm
  - einsum: {name: head, with: words/weights, equation: "bsd,vd->bsv"}
