# The defaults are Llama 2 7B's sizes. `head` is 0 for none, 1 for one of its own, and 2 for one that
# shares the embedding. With `experts`, each MLP is a mixture of that many.
name: decoder
description: A Llama-like language model of any size, set by --dim
vars: {seq: 1024, decode: false, depth: 32, width: 4096, hidden: 11008, vocabulary: 32000, head: 1,
       heads: 32, kv_heads: heads, head_dim: width // heads, qkv_bias: false, qk_norm: false,
       gated: true, gelu: false, experts: 0, chosen: 2, shared_hidden: 0, window: 0,
       extra_norms: false, new: 1 if decode else seq, cached: seq if decode else 0}
tokens: batch * new
inputs:
  ids: {shape: [batch, new], type: int32}

blocks:
  decoder:
    layers:
      - rms_norm
      - self_attention: {name: attention, heads: heads, kv_heads: kv_heads, head_dim: head_dim,
                         qkv_bias: qkv_bias, qk_norm: qk_norm, rotary: true, causal: true,
                         cache: cached, window: window}
      - rms_norm: {if: extra_norms}
      - add: {name: attended, with: in}
      - rms_norm
      - feed_forward: {name: mlp, if: experts == 0 and gated and gelu == 0, hidden: hidden,
                       activation: silu, gated: true}
      - feed_forward: {name: gelu_mlp, if: experts == 0 and gated and gelu, hidden: hidden,
                       activation: gelu, gated: true}
      - feed_forward: {name: plain_mlp, if: experts == 0 and gated == 0, hidden: hidden,
                       activation: relu}
      - experts: {name: mixture, if: experts, count: experts, chosen: chosen, hidden: hidden,
                  activation: silu, gated: true, shared_hidden: shared_hidden,
                  shared_gate: shared_hidden > 0}
      - rms_norm: {if: extra_norms}
      - add: attended

layers:
  - embedding: {name: words, rows: vocabulary, features: width}
  - decoder: {name: layer, repeat: depth}
  - rms_norm
  - dense: {name: own_head, if: head == 1, features: vocabulary}
  - einsum: {name: tied_head, if: head == 2, with: words/weights, equation: "btw,vw->btv"}
