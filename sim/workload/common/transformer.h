// The pieces of a transformer, written out in operators. Traces and config.json files share them.
// Each takes and returns [batch, tokens, features], and names its operators `NAME/...`.
#pragma once

#include <map>
#include <string>

#include "sim/graph/builder.h"

namespace tpusim {

/// Masks, scales and rotary tables by name and shape: a model has one of each for all its layers.
using SharedTensors = std::map<std::pair<std::string, Shape>, TensorId>;

struct Attention {
  int64_t heads = 1;
  /// Each serves `heads / kv_heads` query heads.
  int64_t kv_heads = 1;
  /// 0 for the input's features over `heads`.
  int64_t head_dim = 0;
  bool qkv_bias = false;
  bool out_bias = false;
  /// An RMS norm on each head of the queries and keys.
  bool qk_norm = false;
  bool rotary = false;
  /// Bounds the scores with a tanh.
  bool soft_cap = false;
  /// Adds a mask that each example gives for its keys.
  bool padding_mask = false;
  /// Masks later tokens, and keeps the new keys and values as outputs, for the cache.
  bool causal = false;
  /// While decoding, the tokens in the KV cache, the new ones included; otherwise 0.
  int64_t cache = 0;
  /// The most tokens that a query sees, and so that the cache keeps; 0 for no limit.
  int64_t window = 0;
};

struct FeedForward {
  int64_t hidden = 1;
  Opcode activation = Opcode::Gelu;
  /// Multiplies the activation by a second projection, as SwiGLU and GeGLU do.
  bool gated = false;
  bool bias = false;
};

TensorId add_projection(GraphBuilder& builder, const std::string& name, TensorId x,
                        int64_t features, bool bias);
/// `opcode` is RmsNorm, with a scale, or LayerNorm, with a shift too. Over the last axis.
TensorId add_learned_norm(GraphBuilder& builder, const std::string& name, Opcode opcode,
                          TensorId x);
/// Multiplies by a constant.
TensorId add_scaling(GraphBuilder& builder, const std::string& name, TensorId x,
                     SharedTensors& shared);

TensorId add_attention(GraphBuilder& builder, const std::string& name, TensorId x,
                       const Attention& attention, SharedTensors& shared);
TensorId add_feed_forward(GraphBuilder& builder, const std::string& name, TensorId x,
                          const FeedForward& feed_forward);

/// Adds a learned vector for each position, from a table of `rows`. `cache` is as in Attention.
TensorId add_positions(GraphBuilder& builder, const std::string& name, TensorId x, int64_t rows,
                       int64_t cache = 0);
/// Puts one learned token before those of each example.
TensorId add_class_token(GraphBuilder& builder, const std::string& name, TensorId x);
/// Returns [batch, features].
TensorId add_first_token(GraphBuilder& builder, const std::string& name, TensorId x);

}  // namespace tpusim
