#include "sim/workload/common/transformer.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

struct Sequence {
  int64_t batch, tokens, features;
  DataType type;
};

Sequence sequence(GraphBuilder& builder, const std::string& layer, TensorId x) {
  const Shape& shape = builder.shape(x);
  if (shape.size() != 3) {
    refuse("layer '{}': the input is {}; it must be [batch, tokens, features]", layer,
           format_shape(shape));
  }
  return {shape[0], shape[1], shape[2], builder.tensor(x).type};
}

TensorId shared_tensor(GraphBuilder& builder, SharedTensors& shared, Tensor tensor) {
  const auto [entry, is_new] = shared.try_emplace({tensor.name, tensor.shape});
  if (is_new) {
    entry->second = builder.add_tensor(std::move(tensor));
  }
  return entry->second;
}

/// Labels: b examples, q queries, k keys, g heads of keys and values, r the query heads that share
/// one of them, d features of a head. Only the queries have r, so no key or value is copied.
class AttentionWriter {
 public:
  AttentionWriter(GraphBuilder& builder, const std::string& name, TensorId x, const Attention& spec,
                  SharedTensors& shared)
      : builder_(builder),
        shared_(shared),
        spec_(spec),
        prefix_(name + "/"),
        x_(x),
        in_(sequence(builder, name, x)),
        head_dim_(spec.head_dim > 0 ? spec.head_dim : in_.features / spec.heads) {
    require(spec.heads % spec.kv_heads == 0,
            "layer '{}': {} heads of keys and values must divide the {} query heads", name,
            spec.kv_heads, spec.heads);
    require(spec.head_dim > 0 || in_.features % spec.heads == 0,
            "layer '{}': {} heads must divide the {} features, unless head_dim is given", name,
            spec.heads, in_.features);
    require(spec.cache == 0 || spec.cache >= in_.tokens,
            "layer '{}': the cache has {} tokens; it must hold the {} new ones too", name,
            spec.cache, in_.tokens);
    require(spec.cache >= 0 && spec.window >= 0, "layer '{}': cache and window must be from 0 up",
            name);
    require(spec.causal || (spec.cache == 0 && spec.window == 0),
            "layer '{}': a cache or a window needs 'causal: true'", name);
  }

  TensorId write() {
    const bool is_grouped = spec_.heads > spec_.kv_heads;
    const std::string heads = is_grouped ? "gr" : "g";
    const std::string stored = spec_.cache > 0 ? "bgkd" : "bkgd";
    const Shape query_heads =
        is_grouped ? Shape{spec_.kv_heads, spec_.heads / spec_.kv_heads} : Shape{spec_.heads};
    const TensorId queries = encode("q", project("q", query_heads));
    const TensorId keys = through_cache("k", encode("k", project("k", {spec_.kv_heads})));
    const TensorId values = through_cache("v", project("v", {spec_.kv_heads}));

    const std::string per_query = "bq" + heads + "d";
    const std::string per_pair = "b" + heads + "qk";
    TensorId y = builder_.einsum(prefix_ + "scores", queries, keys, {per_query, stored, per_pair});
    y = builder_.normalize(prefix_ + "softmax", Opcode::Softmax, {mask(scale(y))}, {-1});
    y = builder_.einsum(prefix_ + "mix", y, values, {per_pair, stored, per_query});
    y = builder_.reshape(prefix_ + "merge", y, {in_.batch, in_.tokens, -1});
    return add_projection(builder_, prefix_ + "out", y, in_.features, spec_.out_bias);
  }

 private:
  TensorId table(const std::string& name, Shape shape, TensorKind kind = TensorKind::Constant) {
    return shared_tensor(builder_, shared_, {name, std::move(shape), in_.type, kind});
  }

  TensorId project(const std::string& role, Shape heads) {
    heads.push_back(head_dim_);
    const TensorId y =
        add_projection(builder_, prefix_ + role, x_, element_count(heads), spec_.qkv_bias);
    heads.insert(heads.begin(), {in_.batch, in_.tokens});
    return builder_.reshape(prefix_ + role + "/heads", y, heads);
  }

  TensorId encode(const std::string& role, TensorId y) {
    if (spec_.qk_norm) {
      y = add_learned_norm(builder_, prefix_ + role + "/norm", Opcode::RmsNorm, y);
    }
    if (!spec_.rotary) {
      return y;
    }
    Shape angles(builder_.shape(y).size() - 1, 1);
    angles.front() = in_.tokens;
    angles.back() = head_dim_;
    return builder_.elementwise(prefix_ + role + "/rotary", Opcode::Rotary,
                                {y, table("rotary_cos", angles), table("rotary_sin", angles)});
  }

  /// The new entries are written in place, so the cache is read once and never copied.
  TensorId through_cache(const std::string& role, TensorId fresh) {
    builder_.tensor(fresh).is_output = spec_.causal;
    if (spec_.cache == 0) {
      return fresh;
    }
    const int64_t kept = spec_.window > 0
                             ? std::min(spec_.cache, checked_add(spec_.window, in_.tokens - 1))
                             : spec_.cache;
    return builder_.input(prefix_ + role + "/cache", {in_.batch, spec_.kv_heads, kept, head_dim_},
                          in_.type);
  }

  TensorId scale(TensorId scores) {
    scores = add_scaling(builder_, prefix_ + "scale", scores, shared_);
    if (!spec_.soft_cap) {
      return scores;
    }
    scores = builder_.elementwise(prefix_ + "cap", Opcode::Tanh, {scores});
    return add_scaling(builder_, prefix_ + "cap/scale", scores, shared_);
  }

  TensorId mask(TensorId scores) {
    const int64_t keys = builder_.shape(scores).back();
    if (spec_.causal) {
      const TensorId mask =
          table(spec_.window > 0 ? "window_mask" : "causal_mask", {in_.tokens, keys});
      scores = builder_.elementwise(prefix_ + "mask", Opcode::Add, {scores, mask});
    }
    if (spec_.padding_mask) {
      Shape shape(builder_.shape(scores).size(), 1);
      shape.front() = in_.batch;
      shape.back() = keys;
      const TensorId mask = table("padding_mask", shape, TensorKind::Input);
      scores = builder_.elementwise(prefix_ + "padding", Opcode::Add, {scores, mask});
    }
    return scores;
  }

  GraphBuilder& builder_;
  SharedTensors& shared_;
  const Attention& spec_;
  std::string prefix_;
  TensorId x_;
  Sequence in_;
  int64_t head_dim_;
};

}  // namespace

TensorId add_projection(GraphBuilder& builder, const std::string& name, TensorId x,
                        int64_t features, bool bias) {
  const TensorId weights = builder.parameter(name + "/weights", {builder.shape(x).back(), features},
                                             builder.tensor(x).type);
  const TensorId y = builder.matmul(name, x, weights);
  return bias ? builder.bias(name, y, -1) : y;
}

TensorId add_learned_norm(GraphBuilder& builder, const std::string& name, Opcode opcode,
                          TensorId x) {
  const Shape features{builder.shape(x).back()};
  const DataType type = builder.tensor(x).type;
  GraphBuilder::Inputs operands{x, builder.parameter(name + "/scale", features, type)};
  if (opcode == Opcode::LayerNorm) {
    operands.push_back(builder.parameter(name + "/shift", features, type));
  }
  return builder.normalize(name, opcode, std::move(operands), {-1});
}

TensorId add_scaling(GraphBuilder& builder, const std::string& name, TensorId x,
                     SharedTensors& shared) {
  const TensorId factor =
      shared_tensor(builder, shared, {"factor", {}, builder.tensor(x).type, TensorKind::Constant});
  return builder.elementwise(name, Opcode::Mul, {x, factor});
}

TensorId add_attention(GraphBuilder& builder, const std::string& name, TensorId x,
                       const Attention& attention, SharedTensors& shared) {
  return AttentionWriter(builder, name, x, attention, shared).write();
}

TensorId add_feed_forward(GraphBuilder& builder, const std::string& name, TensorId x,
                          const FeedForward& feed_forward) {
  const int64_t features = sequence(builder, name, x).features;
  const auto widen = [&](const std::string& layer) {
    return add_projection(builder, layer, x, feed_forward.hidden, feed_forward.bias);
  };
  const std::string first = name + (feed_forward.gated ? "/gate" : "/up");
  TensorId y = builder.elementwise(fmt::format("{}/{}", first, info(feed_forward.activation).name),
                                   feed_forward.activation, {widen(first)});
  if (feed_forward.gated) {
    y = builder.elementwise(name + "/up/mul", Opcode::Mul, {widen(name + "/up"), y});
  }
  return add_projection(builder, name + "/down", y, features, feed_forward.bias);
}

TensorId add_positions(GraphBuilder& builder, const std::string& name, TensorId x, int64_t rows,
                       int64_t cache) {
  const Sequence in = sequence(builder, name, x);
  require(std::max(in.tokens, cache) <= rows,
          "layer '{}': there are {} tokens, but the model has only {} positions; lower --seq", name,
          std::max(in.tokens, cache), rows);
  TensorId table = builder.parameter(name + "/weights", {rows, in.features}, in.type);
  if (in.tokens < rows) {
    table = builder.slice(name + "/rows", table, {in.tokens, in.features});
  }
  return builder.elementwise(name, Opcode::Add, {x, table});
}

TensorId add_class_token(GraphBuilder& builder, const std::string& name, TensorId x) {
  const Sequence in = sequence(builder, name, x);
  TensorId token = builder.parameter(name + "/weights", {1, 1, in.features}, in.type);
  if (in.batch > 1) {
    token = builder.add({name + "/broadcast", Opcode::Broadcast, MovementAttrs{}, {token}},
                        {in.batch, 1, in.features});
  }
  return builder.concat(name, {token, x}, 1);
}

TensorId add_first_token(GraphBuilder& builder, const std::string& name, TensorId x) {
  const Sequence in = sequence(builder, name, x);
  return builder.reshape(name + "/flatten", builder.slice(name, x, {in.batch, 1, in.features}),
                         {in.batch, in.features});
}

}  // namespace tpusim
