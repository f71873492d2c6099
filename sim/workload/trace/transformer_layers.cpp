// The layers of a trace that work on [batch, tokens, features].
#include "sim/workload/common/attention.h"
#include "sim/workload/common/experts.h"
#include "sim/workload/trace/layers.h"

namespace tpusim::trace {
namespace {

Latent latent(const TraceLayer& layer) {
  if (layer.keys.find("latent") == nullptr) {
    for (const std::string_view key : {"query_latent", "rotary_dim", "value_dim"}) {
      require(layer.keys.find(key) == nullptr, "layer '{}': {} needs 'latent'; add it", layer.name,
              key);
    }
    return {};
  }
  return {size(layer, "latent"), size(layer, "query_latent", 0), size(layer, "rotary_dim"),
          size(layer, "value_dim")};
}

TensorId attention(const TraceLayer& layer) {
  const int64_t heads = size(layer, "heads");
  const bool bias = flag(layer, "bias");
  return add_attention(builder(layer), layer.name, input(layer),
                       {.heads = heads,
                        .kv_heads = size(layer, "kv_heads", heads),
                        .head_dim = size(layer, "head_dim", 0),
                        .qkv_bias = integer(layer, "qkv_bias", bias ? 1 : 0) != 0,
                        .out_bias = bias,
                        .qk_norm = flag(layer, "qk_norm") ? QkNorm::EachHead : QkNorm::None,
                        .rotary = flag(layer, "rotary"),
                        .soft_cap = flag(layer, "soft_cap"),
                        .padding_mask = flag(layer, "padding_mask"),
                        .causal = flag(layer, "causal"),
                        .cache = integer(layer, "cache", 0),
                        .window = integer(layer, "window", 0),
                        .latent = latent(layer)},
                       layer.scope->trace->shared);
}

Opcode activation(const YamlNode& node) {
  std::vector<std::string_view> names;
  for (const OpcodeInfo& row : workload_opcodes()) {
    if (row.kind == OpKind::Elementwise && row.arity == 1) {
      names.push_back(row.name);
    }
  }
  return opcode_named(names[node.choice(names)]);
}

FeedForward feed_forward_spec(const TraceLayer& layer) {
  FeedForward spec{
      .hidden = size(layer, "hidden"), .gated = flag(layer, "gated"), .bias = flag(layer, "bias")};
  if (const YamlNode* node = layer.keys.find("activation")) {
    spec.activation = activation(*node);
  }
  return spec;
}

TensorId feed_forward(const TraceLayer& layer) {
  return add_feed_forward(builder(layer), layer.name, input(layer), feed_forward_spec(layer));
}

TensorId experts(const TraceLayer& layer) {
  return add_experts(builder(layer), layer.name, input(layer),
                     {size(layer, "count"), size(layer, "chosen"), feed_forward_spec(layer),
                      integer(layer, "shared_hidden", 0) == 0 ? 0 : size(layer, "shared_hidden"),
                      flag(layer, "shared_gate")});
}

TensorId positions(const TraceLayer& layer) {
  return add_positions(builder(layer), layer.name, input(layer), size(layer, "rows"),
                       integer(layer, "cache", 0));
}

template <auto Add>
TensorId without_keys(const TraceLayer& layer) {
  return Add(builder(layer), layer.name, input(layer));
}

}  // namespace

std::vector<LayerKind> transformer_kinds() {
  return {
      {"self_attention",
       {"heads", "kv_heads", "head_dim", "bias", "qkv_bias", "qk_norm", "rotary", "soft_cap",
        "padding_mask", "causal", "cache", "window", "latent", "query_latent", "rotary_dim",
        "value_dim"},
       attention},
      {"feed_forward", {"hidden", "activation", "gated", "bias"}, feed_forward},
      {"experts",
       {"count", "chosen", "hidden", "activation", "gated", "bias", "shared_hidden", "shared_gate"},
       experts},
      {"positions", {"rows", "cache"}, positions},
      {"class_token", {}, without_keys<add_class_token>},
      {"first_token", {}, without_keys<add_first_token>},
  };
}

}  // namespace tpusim::trace
