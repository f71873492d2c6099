#include "sim/workload/common/attention.h"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include "sim/support/error.h"

namespace tpusim {

namespace {

/// Flash attention skips tiles only under causal masks, so a band of `radius` tokens on each side
/// is costed as the causal window that leaves as many scores. Returns nothing if the band leaves
/// more scores than any causal window does.
std::optional<CausalMask> window_like_band(int64_t tokens, int64_t radius) {
  // The band hides two triangles, each with sides of `tokens - radius - 1`. A window hides the
  // scores of later tokens, and one triangle with sides of `tokens - window`.
  const auto triangle = [](int64_t side) { return real(side) * real(side + 1) / 2; };
  const double left_to_hide = 2 * triangle(tokens - radius - 1) - triangle(tokens - 1);
  if (left_to_hide < 0) {
    return {};
  }
  return CausalMask{tokens - static_cast<int64_t>(std::sqrt(2 * left_to_hide))};
}

/// The einsum labels are: b examples, q queries, k keys, g KV heads, r the query heads that share
/// one KV head, and d the features of a head. Only the queries have r, so no key or value is
/// copied.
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
    require(spec.causal || spec.is_cross || (spec.cache == 0 && spec.window == 0),
            "layer '{}': a cache or a window needs 'causal: true'", name);
  }

  TensorId write() {
    const TensorId mixed = spec_.latent.rank > 0 ? latent() : plain();
    const TensorId merged = builder_.reshape(prefix_ + "merge", mixed, {in_.batch, in_.tokens, -1});
    return add_projection(builder_, prefix_ + "out", merged, in_.features, spec_.out_bias);
  }

 private:
  TensorId plain() {
    const Shape query_heads = spec_.heads > spec_.kv_heads
                                  ? Shape{spec_.kv_heads, spec_.heads / spec_.kv_heads, head_dim_}
                                  : Shape{spec_.heads, head_dim_};
    const TensorId queries = encode("q", x_, query_heads);
    const Shape heads{spec_.kv_heads, head_dim_};
    if (spec_.is_cross && spec_.cache > 0) {
      const TensorId keys = cache("k", heads);
      return attend(queries, keys, cache("v", heads));
    }
    const TensorId source = spec_.source.value_or(x_);
    const TensorId keys = through_cache("k", encode("k", source, heads));
    const TensorId values = project("v", source, heads, spec_.qkv_bias);
    return attend(queries, keys, through_cache("v", split("v", values, heads)));
  }

  /// Multi-head latent attention. Prefill expands the latent vector into every head's keys and
  /// values. Decoding absorbs those two projections into the query and the result instead, so that
  /// all heads read the latent cache directly.
  TensorId latent() {
    const auto [rank, query_rank, rotary_dim, value_dim] = spec_.latent;
    const int64_t heads = spec_.heads;
    const auto compress = [&](const std::string& role, int64_t size) {
      return norm(role, project(role, x_, {size}, spec_.qkv_bias));
    };
    const auto part = [&](const std::string& role, TensorId from, const Shape& shape) {
      return split(role, project(role, from, shape, false), shape);
    };
    const TensorId source = query_rank > 0 ? compress("q_down", query_rank) : x_;
    const TensorId query = part("q", source, {heads, head_dim_});
    const TensorId query_rotated = rotate("q", part("q_rope", source, {heads, rotary_dim}));
    const TensorId vector = compress("kv_down", rank);
    const TensorId key_rotated = rotate("k", project("k_rope", x_, {rotary_dim}, spec_.qkv_bias));
    const TensorId entry = builder_.concat(prefix_ + "kv", {vector, key_rotated}, -1);
    const TensorId kept = through_cache("kv", split("kv", entry, {1, rank + rotary_dim}));

    if (spec_.cache == 0) {
      const TensorId shared_part = builder_.add({prefix_ + "k/broadcast",
                                                 Opcode::Broadcast,
                                                 MovementAttrs{},
                                                 {split("k_rope", key_rotated, {1, rotary_dim})}},
                                                {in_.batch, in_.tokens, heads, rotary_dim});
      const TensorId queries = builder_.concat(prefix_ + "q/whole", {query, query_rotated}, -1);
      const TensorId keys = builder_.concat(
          prefix_ + "k/whole", {part("k", vector, {heads, head_dim_}), shared_part}, -1);
      return attend(queries, keys, part("v", vector, {heads, value_dim}));
    }
    const TensorId absorbed = builder_.einsum(
        prefix_ + "k", query,
        builder_.parameter(prefix_ + "k/weights", {heads, head_dim_, rank}, in_.type),
        {"bqhd", "hdc", "bqhc"});
    const TensorId queries =
        split("q/whole", builder_.concat(prefix_ + "q/whole", {absorbed, query_rotated}, -1),
              {1, heads, rank + rotary_dim});
    const TensorId values =
        builder_.slice(prefix_ + "v/cache", kept, {in_.batch, 1, builder_.shape(kept)[2], rank});
    const TensorId mixed = split("mix", attend(queries, kept, values), {heads, rank});
    return builder_.einsum(
        prefix_ + "v", mixed,
        builder_.parameter(prefix_ + "v/weights", {heads, rank, value_dim}, in_.type),
        {"bqhc", "hcd", "bqhd"});
  }

  TensorId attend(TensorId queries, TensorId keys, TensorId values) {
    const std::string heads = builder_.shape(queries).size() > 4 ? "gr" : "g";
    const std::string stored = spec_.cache > 0 ? "bgkd" : "bkgd";
    const std::string per_query = "bq" + heads + "d";
    const std::string per_pair = "b" + heads + "qk";
    TensorId y = builder_.einsum(prefix_ + "scores", queries, keys, {per_query, stored, per_pair});
    y = builder_.normalize(prefix_ + "softmax", Opcode::Softmax, {mask(scale(y))}, {-1});
    return builder_.einsum(prefix_ + "mix", y, values, {per_pair, stored, per_query});
  }

  TensorId table(const std::string& name, Shape shape, TensorKind kind = TensorKind::Constant) {
    return shared_tensor(builder_, shared_, {name, std::move(shape), in_.type, kind});
  }

  TensorId project(const std::string& role, TensorId from, const Shape& heads, bool bias) {
    const int64_t count = element_count(heads) / heads.back();
    const bool is_shared = count < spec_.heads;
    return add_projection(
        builder_, prefix_ + role, from, element_count(heads), bias,
        heads.size() > 1
            ? std::optional(Divisible{1, is_shared ? "heads of keys" : "heads", count, is_shared})
            : std::nullopt);
  }

  TensorId split(const std::string& role, TensorId y, Shape heads) {
    heads.insert(heads.begin(), {in_.batch, builder_.shape(y)[1]});
    return builder_.reshape(prefix_ + role + "/heads", y, heads);
  }

  TensorId norm(const std::string& role, TensorId y) {
    return add_learned_norm(builder_, prefix_ + role + "/norm", Opcode::RmsNorm, y);
  }

  TensorId encode(const std::string& role, TensorId from, const Shape& heads) {
    TensorId y = project(role, from, heads, spec_.qkv_bias);
    y = split(role, spec_.qk_norm == QkNorm::AllHeads ? norm(role, y) : y, heads);
    if (spec_.qk_norm == QkNorm::EachHead) {
      y = norm(role, y);
    } else if (spec_.qk_norm == QkNorm::WithoutScale) {
      y = builder_.normalize(prefix_ + role + "/norm", Opcode::RmsNorm, {y}, {-1});
    }
    return spec_.rotary ? rotate(role, y) : y;
  }

  TensorId rotate(const std::string& role, TensorId y) {
    Shape angles(builder_.shape(y).size() - 1, 1);
    angles.front() = in_.tokens;
    angles.back() = builder_.shape(y).back();
    return builder_.elementwise(prefix_ + role + "/rotary", Opcode::Rotary,
                                {y, table("rotary_cos", angles), table("rotary_sin", angles)});
  }

  TensorId cache(const std::string& role, const Shape& heads) {
    const int64_t kept = spec_.window > 0
                             ? std::min(spec_.cache, checked_add(spec_.window, in_.tokens - 1))
                             : spec_.cache;
    return builder_.add_tensor({.name = prefix_ + role + "/cache",
                                .shape = {in_.batch, heads[0], kept, heads[1]},
                                .type = in_.type,
                                .kind = TensorKind::Input,
                                .is_cache = true});
  }

  /// Adds the new keys or values to the KV cache, and returns the tensor that attention reads. The
  /// new entries are written in place, so the cache is read once and never copied.
  TensorId through_cache(const std::string& role, TensorId fresh) {
    Tensor& entries = builder_.tensor(fresh);
    if (spec_.causal || spec_.is_cross) {
      entries.is_output = entries.is_cache = true;
      entries.name = prefix_ + role + (spec_.cache == 0 ? "/cache" : "/cache/new");
    }
    return spec_.cache == 0 ? fresh : cache(role, {entries.shape[2], entries.shape[3]});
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
    const Shape whole = builder_.shape(scores);
    const auto add = [&](const std::string& name, TensorId term) {
      scores = builder_.elementwise(prefix_ + name, Opcode::Add, {scores, term});
    };
    if (spec_.position_bias) {
      add("position", *spec_.position_bias);
    }
    if (spec_.causal) {
      const TensorId mask =
          table(spec_.window > 0 ? fmt::format("window_mask_{}", spec_.window) : "causal_mask",
                {in_.tokens, whole.back()});
      builder_.tensor(mask).mask = {spec_.window, spec_.is_chunked && spec_.window > 0};
      add("mask", mask);
    }
    if (spec_.band > 0 && spec_.band < in_.tokens - 1) {
      const TensorId mask =
          table(fmt::format("band_mask_{}", spec_.band), {in_.tokens, whole.back()});
      builder_.tensor(mask).mask = window_like_band(in_.tokens, spec_.band);
      add("mask", mask);
    }
    if (spec_.padding_mask) {
      Shape shape(whole.size(), 1);
      shape.front() = in_.batch;
      shape.back() = whole.back();
      add("padding", table("padding_mask", shape, TensorKind::Input));
    }
    if (spec_.sinks) {
      Shape shape(whole.begin() + 1, whole.end() - 2);
      shape.insert(shape.end(), {1, 1});
      add("sinks", builder_.parameter(prefix_ + "sinks/values", shape, in_.type));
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

TensorId add_attention(GraphBuilder& builder, const std::string& name, TensorId x,
                       const Attention& attention, SharedTensors& shared) {
  return AttentionWriter(builder, name, x, attention, shared).write();
}

}  // namespace tpusim
