#include "sim/workload/huggingface/modules.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tpusim::huggingface {
namespace {

// A role with several rows has several names. As in vLLM, expert 0 stands for all of its layer's
// experts.
// clang-format off
constexpr auto kLlamaRoles = std::to_array<ModuleName>({
    {"attention/q", "self_attn.q_proj"}, {"attention/k", "self_attn.k_proj"},
    {"attention/v", "self_attn.v_proj"}, {"attention/out", "self_attn.o_proj"},
    {"mlp/gate", "mlp.gate_proj"}, {"mlp/up", "mlp.up_proj"}, {"mlp/down", "mlp.down_proj"},
    {"mlp/experts/gate", "mlp.experts.0.gate_proj"}, {"mlp/experts/gate", "mlp.experts.gate_up_proj"},
    {"mlp/experts/up", "mlp.experts.0.up_proj"},     {"mlp/experts/up", "mlp.experts.gate_up_proj"},
    {"mlp/experts/down", "mlp.experts.0.down_proj"}, {"mlp/experts/down", "mlp.experts.down_proj"},
    {"mlp/experts/gate", "mlp.switch_mlp.gate_proj"}, {"mlp/experts/up", "mlp.switch_mlp.up_proj"},
    {"mlp/experts/down", "mlp.switch_mlp.down_proj"},
    {"mlp/shared/gate", "mlp.shared_expert.gate_proj"}, {"mlp/shared/up", "mlp.shared_expert.up_proj"},
    {"mlp/shared/down", "mlp.shared_expert.down_proj"}});

constexpr auto kBertRoles = std::to_array<ModuleName>({
    {"attention/q", "attention.self.query"}, {"attention/k", "attention.self.key"},
    {"attention/v", "attention.self.value"}, {"attention/out", "attention.output.dense"},
    {"mlp/up", "intermediate.dense"}, {"mlp/down", "output.dense"}});

constexpr auto kDistilBertRoles = std::to_array<ModuleName>({
    {"attention/q", "attention.q_lin"}, {"attention/k", "attention.k_lin"},
    {"attention/v", "attention.v_lin"}, {"attention/out", "attention.out_lin"},
    {"mlp/up", "ffn.lin1"}, {"mlp/down", "ffn.lin2"}});

constexpr auto kVitRoles = std::to_array<ModuleName>({
    {"attention/q", "attention.attention.query"}, {"attention/k", "attention.attention.key"},
    {"attention/v", "attention.attention.value"}, {"attention/out", "attention.output.dense"},
    {"mlp/up", "intermediate.dense"}, {"mlp/down", "output.dense"}});

constexpr auto kGpt2Roles = std::to_array<ModuleName>({
    {"attention/q", "attn.c_attn"}, {"attention/k", "attn.c_attn"}, {"attention/v", "attn.c_attn"},
    {"attention/out", "attn.c_proj"}, {"mlp/up", "mlp.c_fc"}, {"mlp/down", "mlp.c_proj"}});

constexpr auto kPhi3Roles = std::to_array<ModuleName>({
    {"attention/q", "self_attn.qkv_proj"}, {"attention/k", "self_attn.qkv_proj"},
    {"attention/v", "self_attn.qkv_proj"},
    {"mlp/gate", "mlp.gate_up_proj"}, {"mlp/up", "mlp.gate_up_proj"}});

constexpr auto kNeoXRoles = std::to_array<ModuleName>({
    {"attention/q", "attention.query_key_value"}, {"attention/k", "attention.query_key_value"},
    {"attention/v", "attention.query_key_value"}, {"attention/out", "attention.dense"},
    {"mlp/up", "mlp.dense_h_to_4h"}, {"mlp/down", "mlp.dense_4h_to_h"}});

// The MLP is the second part of an encoder's block, and the third of a decoder's.
constexpr auto kT5Roles = std::to_array<ModuleName>({
    {"attention/q", "layer.0.SelfAttention.q"}, {"attention/k", "layer.0.SelfAttention.k"},
    {"attention/v", "layer.0.SelfAttention.v"}, {"attention/out", "layer.0.SelfAttention.o"},
    {"cross_attention/q", "layer.1.EncDecAttention.q"}, {"cross_attention/k", "layer.1.EncDecAttention.k"},
    {"cross_attention/v", "layer.1.EncDecAttention.v"}, {"cross_attention/out", "layer.1.EncDecAttention.o"},
    {"mlp/gate", "layer.1.DenseReluDense.wi_0"}, {"mlp/gate", "layer.2.DenseReluDense.wi_0"},
    {"mlp/up", "layer.1.DenseReluDense.wi_1"},   {"mlp/up", "layer.2.DenseReluDense.wi_1"},
    {"mlp/up", "layer.1.DenseReluDense.wi"},     {"mlp/up", "layer.2.DenseReluDense.wi"},
    {"mlp/down", "layer.1.DenseReluDense.wo"},   {"mlp/down", "layer.2.DenseReluDense.wo"}});

constexpr auto kMixtralRoles = std::to_array<ModuleName>({
    {"mlp/experts/gate", "block_sparse_moe.experts.0.w1"}, {"mlp/experts/gate", "mlp.experts.0.gate_proj"},
    {"mlp/experts/up", "block_sparse_moe.experts.0.w3"},   {"mlp/experts/up", "mlp.experts.0.up_proj"},
    {"mlp/experts/down", "block_sparse_moe.experts.0.w2"}, {"mlp/experts/down", "mlp.experts.0.down_proj"}});

// The queries come from q_proj if they have no latent vector, and otherwise from q_b_proj.
constexpr auto kDeepSeekRoles = std::to_array<ModuleName>({
    {"attention/q_down", "self_attn.q_a_proj"},
    {"attention/q", "self_attn.q_b_proj"},      {"attention/q", "self_attn.q_proj"},
    {"attention/q_rope", "self_attn.q_b_proj"}, {"attention/q_rope", "self_attn.q_proj"},
    {"attention/kv_down", "self_attn.kv_a_proj_with_mqa"}, {"attention/k_rope", "self_attn.kv_a_proj_with_mqa"},
    {"attention/k", "self_attn.kv_b_proj"}, {"attention/v", "self_attn.kv_b_proj"},
    {"mlp/shared/gate", "mlp.shared_experts.gate_proj"}, {"mlp/shared/up", "mlp.shared_experts.up_proj"},
    {"mlp/shared/down", "mlp.shared_experts.down_proj"}});

constexpr auto kLlama4Roles = std::to_array<ModuleName>({
    {"mlp/gate", "feed_forward.gate_proj"}, {"mlp/up", "feed_forward.up_proj"},
    {"mlp/down", "feed_forward.down_proj"},
    {"mlp/experts/gate", "feed_forward.experts.0.gate_proj"}, {"mlp/experts/gate", "feed_forward.experts.gate_up_proj"},
    {"mlp/experts/up", "feed_forward.experts.0.up_proj"},     {"mlp/experts/up", "feed_forward.experts.gate_up_proj"},
    {"mlp/experts/down", "feed_forward.experts.0.down_proj"}, {"mlp/experts/down", "feed_forward.experts.down_proj"},
    {"mlp/shared/gate", "feed_forward.shared_expert.gate_proj"}, {"mlp/shared/up", "feed_forward.shared_expert.up_proj"},
    {"mlp/shared/down", "feed_forward.shared_expert.down_proj"}});
// clang-format on

/// Where wrappers keep the base of their language model.
constexpr auto kWrappedBases = std::to_array<std::string_view>(
    {"language_model.model.", "model.language_model.", "language_model.", "model.text_model."});

std::vector<std::string_view> paths_of(std::span<const ModuleName> names, std::string_view role) {
  std::vector<std::string_view> paths;
  for (const ModuleName& name : names) {
    if (name.role == role) {
      paths.push_back(name.path);
    }
  }
  return paths;
}

/// The module of a matrix such as "layer.3/attention/q", with names relative to the base model.
std::optional<Module> layer_module(const ModuleNames& family, std::string_view matrix) {
  constexpr std::string_view kLayer = "layer.";
  const size_t start = matrix.find(kLayer);
  const size_t slash = matrix.find('/', start);
  if (slash == std::string_view::npos) {
    return {};
  }
  const std::string_view index =
      matrix.substr(start + kLayer.size(), slash - start - kLayer.size());
  const std::string_view role = matrix.substr(slash + 1);
  const std::string_view layers = matrix.starts_with("encoder/") ? "encoder.block" : family.layers;
  const std::vector<std::string_view> own = paths_of(family.own, role);
  Module module{role.starts_with("mlp/experts/") ? ModuleKind::Expert : ModuleKind::Linear};
  for (const std::string_view path : own.empty() ? paths_of(kLlamaRoles, role) : own) {
    module.names.push_back(fmt::format("{}.{}.{}", layers, index, path));
  }
  return module.names.empty() ? std::nullopt : std::optional(module);
}

}  // namespace

// clang-format off
const ModuleNames kBertNames      {"bert.",        "encoder.layer",     "embeddings.word_embeddings", "cls.predictions.decoder", kBertRoles};
const ModuleNames kRobertaNames   {"roberta.",     "encoder.layer",     "embeddings.word_embeddings", "lm_head.decoder",         kBertRoles};
const ModuleNames kDistilBertNames{"distilbert.",  "transformer.layer", "embeddings.word_embeddings", "vocab_projector",         kDistilBertRoles};
const ModuleNames kVitNames       {"vit.",         "encoder.layer",     "",                           "",                        kVitRoles};
const ModuleNames kGpt2Names      {"transformer.", "h",                 "wte",                        "lm_head",                 kGpt2Roles};
const ModuleNames kNeoXNames      {"gpt_neox.",    "layers",            "embed_in",                   "embed_out",               kNeoXRoles};
const ModuleNames kT5Names        {"",             "decoder.block",     "shared",                     "lm_head",                 kT5Roles};
// clang-format on
const ModuleNames kLlamaNames{};
const ModuleNames kPhi3Names{.own = kPhi3Roles};
const ModuleNames kMixtralNames{.own = kMixtralRoles};
const ModuleNames kDeepSeekNames{.own = kDeepSeekRoles};
const ModuleNames kLlama4Names{.own = kLlama4Roles};

std::optional<Module> find_module(const ModuleNames& family, bool is_wrapped,
                                  std::string_view weights) {
  constexpr std::string_view kSuffix = "/weights";
  if (!weights.ends_with(kSuffix)) {
    return {};
  }
  weights.remove_suffix(kSuffix.size());
  if (weights == "head") {
    Module head{ModuleKind::Head, {std::string(family.head)}};
    if (is_wrapped) {
      head.names.push_back(fmt::format("language_model.{}", family.head));
    }
    return head;
  }
  const std::optional<Module> relative =
      weights == "words" ? Module{ModuleKind::Embedding, {std::string(family.embedding)}}
                         : layer_module(family, weights);
  if (!relative) {
    return {};
  }
  std::vector<std::string_view> bases{family.base};
  if (is_wrapped) {
    bases.insert(bases.end(), kWrappedBases.begin(), kWrappedBases.end());
  }
  Module module{relative->kind};
  for (const std::string_view base : bases) {
    for (const std::string& name : relative->names) {
      module.names.push_back(std::string(base) + name);
    }
  }
  return module;
}

}  // namespace tpusim::huggingface
