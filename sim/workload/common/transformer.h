// The pieces of a transformer, written out in operators, for both traces and config.json files.
// Each function takes and returns [batch, tokens, features], and names its operators `NAME/...`.
#pragma once

#include <map>
#include <string>

#include "sim/graph/builder.h"

namespace tpusim {

/// Masks, scales and rotary tables, by name and shape. All layers of a model share one copy of
/// each.
using SharedTensors = std::map<std::pair<std::string, Shape>, TensorId>;

struct Sequence {
  int64_t batch, tokens, features;
  DataType type;
};

/// Throws an InputError that names the layer unless `x` is [batch, tokens, features].
Sequence sequence(GraphBuilder& builder, const std::string& layer, TensorId x);

TensorId shared_tensor(GraphBuilder& builder, SharedTensors& shared, Tensor tensor);

struct FeedForward {
  int64_t hidden = 1;
  Opcode activation = Opcode::Gelu;
  /// Multiplies the activation by a second projection, as SwiGLU and GeGLU do.
  bool gated = false;
  bool bias = false;
};

TensorId add_projection(GraphBuilder& builder, const std::string& name, TensorId x,
                        int64_t features, bool bias, std::optional<Divisible> divisible = {});
/// Normalizes over the last axis. `opcode` is RmsNorm, which learns a scale, or LayerNorm, which
/// learns a scale and a shift.
TensorId add_learned_norm(GraphBuilder& builder, const std::string& name, Opcode opcode,
                          TensorId x);
/// Multiplies by a constant.
TensorId add_scaling(GraphBuilder& builder, const std::string& name, TensorId x,
                     SharedTensors& shared);

TensorId add_feed_forward(GraphBuilder& builder, const std::string& name, TensorId x,
                          const FeedForward& feed_forward);

/// Adds a learned vector for each position, from a table of `rows` rows. While decoding, `cache` is
/// the number of tokens so far.
TensorId add_positions(GraphBuilder& builder, const std::string& name, TensorId x, int64_t rows,
                       int64_t cache = 0);
/// Prepends one learned token to each example's tokens.
TensorId add_class_token(GraphBuilder& builder, const std::string& name, TensorId x);
/// Takes each example's first token, and returns [batch, features].
TensorId add_first_token(GraphBuilder& builder, const std::string& name, TensorId x);

}  // namespace tpusim
