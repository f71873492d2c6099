// An attention layer, written out in operators, projections included.
#pragma once

#include <optional>
#include <string>
#include "sim/workload/common/transformer.h"

namespace tpusim {

/// An RMS norm on the queries and keys.
enum class QkNorm : uint8_t { None, EachHead, AllHeads, WithoutScale };

/// Latent attention: the keys and values are computed from one short latent vector for each token,
/// and the cache keeps only that vector.
struct Latent {
  /// The length of the latent vector, or 0 for plain attention.
  int64_t rank = 0;
  /// The length of the queries' own latent vector, or 0 if they have none.
  int64_t query_rank = 0;
  /// The number of a key's features that get rotary embeddings, and that all heads share. They are
  /// in addition to `head_dim`.
  int64_t rotary_dim = 0;
  int64_t value_dim = 0;
};

struct Attention {
  int64_t heads = 1;
  /// Each KV head serves `heads / kv_heads` query heads.
  int64_t kv_heads = 1;
  /// The number of features in a head, or 0 to use the input's features divided by `heads`.
  int64_t head_dim = 0;
  bool qkv_bias = false;
  bool out_bias = false;
  QkNorm qk_norm = QkNorm::None;
  bool rotary = false;
  /// Bounds the scores with a tanh.
  bool soft_cap = false;
  /// Adds a padding mask to the scores: an input that marks each example's valid keys.
  bool padding_mask = false;
  /// Masks later tokens, and keeps the new keys and values as outputs, for the cache.
  bool causal = false;
  /// While decoding, the tokens in the KV cache, the new ones included; otherwise 0.
  int64_t cache = 0;
  /// The most tokens that a query attends to, which also bounds the cache; 0 for no limit.
  int64_t window = 0;
  bool is_chunked = false;
  /// In attention that is not causal, the most tokens on each side of a query that the query
  /// attends to; 0 for no limit.
  int64_t band = 0;
  /// Attention sinks: each head has a learned score that takes part in its softmax.
  bool sinks = false;
  Latent latent;
  /// A relative position bias of shape [heads, queries, keys], which is added to the scores.
  std::optional<TensorId> position_bias;
  /// Cross-attention: the keys and values come from `source`, or are all in the cache already.
  bool is_cross = false;
  std::optional<TensorId> source;
};

TensorId add_attention(GraphBuilder& builder, const std::string& name, TensorId x,
                       const Attention& attention, SharedTensors& shared);

}  // namespace tpusim
