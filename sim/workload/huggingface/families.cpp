#include "sim/workload/huggingface/families.h"

#include <array>

namespace tpusim::huggingface {
namespace {

Attention biased_attention(int64_t heads) {
  return {.heads = heads, .kv_heads = heads, .qkv_bias = true, .out_bias = true};
}

/// The structure that BERT and ViT share.
TransformerModel encoder(const ModelConfig& config) {
  return {.width = config.size("hidden_size", 768),
          .attention = biased_attention(config.size("num_attention_heads", 12)),
          .feed_forward = {.hidden = config.size("intermediate_size", 3072),
                           .activation = config.activation("hidden_act", Opcode::Gelu),
                           .bias = true},
          .layers = std::vector<ModelLayer>(config.depth("num_hidden_layers", 12)),
          .head = ModelHead::Pooler};
}

TransformerModel with_text_input(TransformerModel model, const ModelConfig& config) {
  model.vocabulary = config.size("vocab_size", 30522);
  model.positions = config.size("max_position_embeddings", 512);
  model.placement = NormPlacement::AfterSum;
  model.attention.padding_mask = true;
  return model;
}

TransformerModel bert(const ModelConfig& config) {
  TransformerModel model = with_text_input(encoder(config), config);
  model.segments = config.count("type_vocab_size", 2);
  return model;
}

/// XLM-RoBERTa numbers its positions from the padding token's id, so the table's first rows are
/// unused.
TransformerModel xlm_roberta(const ModelConfig& config) {
  TransformerModel model = bert(config);
  model.reserved_positions = std::min(config.count("pad_token_id", 1) + 1, model.positions - 1);
  model.positions -= model.reserved_positions;
  return model;
}

TransformerModel roberta(const ModelConfig& config) {
  TransformerModel model = xlm_roberta(config);
  model.vocabulary = config.size("vocab_size", 50265);
  return model;
}

TransformerModel distilbert(const ModelConfig& config) {
  return with_text_input(
      {.width = config.size(config.alias("hidden_size", "dim"), 768),
       .attention =
           biased_attention(config.size(config.alias("num_attention_heads", "n_heads"), 12)),
       .feed_forward = {.hidden = config.size("hidden_dim", 3072),
                        .activation = config.activation("activation", Opcode::Gelu),
                        .bias = true},
       .layers =
           std::vector<ModelLayer>(config.depth(config.alias("num_hidden_layers", "n_layers"), 6))},
      config);
}

TransformerModel vit(const ModelConfig& config) {
  TransformerModel model = encoder(config);
  model.patches = {config.size("num_channels", 3), config.extent("image_size", 224),
                   config.extent("patch_size", 16)};
  model.attention.qkv_bias = config.flag("qkv_bias", true);
  model.attention.head_dim = config.optional_size("head_dim", 0);
  model.pooler_width = config.optional_size("pooler_output_size", 0);
  return model;
}

/// Gives the sliding window to the layers that `layer_types` marks as windowed or, if that key is
/// absent, to the layers for which `slides` is true.
template <typename Slides>
void set_windows(TransformerModel& model, const ModelConfig& config, const Slides& slides,
                 int64_t usual = 4096) {
  constexpr auto kTypes =
      std::to_array<std::string_view>({"full_attention", "sliding_attention", "chunked_attention"});
  const int64_t window =
      config.is_null("sliding_window") ? 0 : config.size("sliding_window", usual);
  const YamlNode* types = config.find("layer_types");
  if (types != nullptr && types->items().size() != model.layers.size()) {
    types->fail("give one type for each of the " + std::to_string(model.layers.size()) + " layers");
  }
  for (size_t layer = 0; layer < model.layers.size(); ++layer) {
    const bool is_sliding = types == nullptr ? slides(static_cast<int64_t>(layer))
                                             : types->items()[layer].choice(kTypes) > 0;
    model.layers[layer].window = is_sliding ? window : 0;
  }
}

/// Sets the windows of a family that has none by default. The transformers library bounds any
/// decoder's cache by a window that the config states.
void set_stated_windows(TransformerModel& model, const ModelConfig& config) {
  set_windows(
      model, config, [](int64_t) { return true; }, config.optional_size("attention_chunk_size", 0));
}

TransformerModel gpt2(const ModelConfig& config) {
  const int64_t width = config.size(config.alias("hidden_size", "n_embd"), 768);
  TransformerModel model{
      .width = width,
      .vocabulary = config.size("vocab_size", 50257),
      .positions = config.size(config.alias("max_position_embeddings", "n_positions"), 1024),
      .attention = biased_attention(config.size(config.alias("num_attention_heads", "n_head"), 12)),
      .feed_forward = {.hidden = config.optional_size("n_inner", 4 * width),
                       .activation = config.activation("activation_function", Opcode::Gelu),
                       .bias = true},
      .layers =
          std::vector<ModelLayer>(config.depth(config.alias("num_hidden_layers", "n_layer"), 12))};
  model.attention.causal = true;
  set_stated_windows(model, config);
  return model;
}

/// The default sizes of Llama and its descendants. A `kv_heads` or `head_dim` of 0 is derived from
/// the other sizes.
struct DecoderDefaults {
  int64_t vocabulary, width, hidden, depth, heads, kv_heads, head_dim, positions;
};

// clang-format off
constexpr DecoderDefaults kLlama  { 32000, 4096, 11008, 32, 32,  0,   0,   2048};
constexpr DecoderDefaults kMistral{ 32000, 4096, 14336, 32, 32,  8,   0, 131072};
constexpr DecoderDefaults kQwen2  {151936, 4096, 22016, 32, 32, 32,   0,  32768};
constexpr DecoderDefaults kQwen3  {151936, 4096, 22016, 32, 32, 32, 128,  32768};
constexpr DecoderDefaults kGemma  {256000, 3072, 24576, 28, 16, 16, 256,   8192};
constexpr DecoderDefaults kGemma2 {256000, 2304,  9216, 26,  8,  4, 256,   8192};
constexpr DecoderDefaults kGemma3 {262208, 2304,  9216, 26,  8,  4, 256, 131072};
constexpr DecoderDefaults kPhi3   { 32064, 3072,  8192, 32, 32,  0,   0,   4096};
constexpr DecoderDefaults kOlmo2  { 50304, 4096, 11008, 32, 32,  0,   0,   2048};
constexpr DecoderDefaults kNeoX   { 50432, 6144, 24576, 44, 64,  0,   0,   2048};
constexpr DecoderDefaults kQwen2Moe{151936, 2048,  5632, 24,  16, 16,   0,  32768};
constexpr DecoderDefaults kQwen3Moe{151936, 2048,  6144, 24,  32,  4,   0,  32768};
constexpr DecoderDefaults kQwen2Vl {152064, 8192, 29568, 80,  64,  8,   0,  32768};
constexpr DecoderDefaults kQwen3Vl {151936, 4096, 22016, 32,  32, 32, 128, 128000};
constexpr DecoderDefaults kQwen3VlMoe{151936, 2048, 5632, 24, 16, 16,   0, 128000};
constexpr DecoderDefaults kDeepSeek{129280, 7168, 18432, 61, 128,  0,   0,   4096};
constexpr DecoderDefaults kGptOss  {201088, 2880,  2880, 36,  64,  8,  64, 131072};
constexpr DecoderDefaults kLlama4  {202048, 5120,  8192, 48,  40,  8, 128, 131072};
// clang-format on

TransformerModel decoder(const ModelConfig& config, const DecoderDefaults& defaults) {
  const int64_t heads = config.size("num_attention_heads", defaults.heads);
  const bool is_ungrouped = defaults.kv_heads == 0 || config.is_null("num_key_value_heads");
  const bool bias = config.flag("attention_bias", false);
  return {
      .width = config.size("hidden_size", defaults.width),
      .vocabulary = config.size("vocab_size", defaults.vocabulary),
      .positions = config.size("max_position_embeddings", defaults.positions),
      .norm = Opcode::RmsNorm,
      .attention = {.heads = heads,
                    .kv_heads = config.optional_size("num_key_value_heads",
                                                     is_ungrouped ? heads : defaults.kv_heads),
                    .head_dim = defaults.head_dim == 0 ? config.optional_size("head_dim", 0)
                                                       : config.size("head_dim", defaults.head_dim),
                    .qkv_bias = bias,
                    .out_bias = bias,
                    .rotary = true,
                    .causal = true},
      .feed_forward = {.hidden = config.size("intermediate_size", defaults.hidden),
                       .activation = config.activation("hidden_act", Opcode::Silu),
                       .gated = true},
      .layers = std::vector<ModelLayer>(config.depth("num_hidden_layers", defaults.depth)),
      .ties_head = false};
}

TransformerModel llama(const ModelConfig& config) {
  TransformerModel model = decoder(config, kLlama);
  model.feed_forward.bias = config.flag("mlp_bias", false);
  set_stated_windows(model, config);
  return model;
}

TransformerModel mistral(const ModelConfig& config) {
  TransformerModel model = decoder(config, kMistral);
  model.attention.qkv_bias = model.attention.out_bias = false;
  set_windows(model, config, [](int64_t) { return true; });
  return model;
}

TransformerModel any_qwen(const ModelConfig& config, const DecoderDefaults& defaults,
                          int64_t full_layers = 28) {
  TransformerModel model = decoder(config, defaults);
  if (config.flag("use_sliding_window", false)) {
    const int64_t first = config.count("max_window_layers", full_layers);
    set_windows(model, config, [&](int64_t layer) { return layer >= first; });
  }
  return model;
}

TransformerModel with_qkv_bias(TransformerModel model) {
  model.attention.qkv_bias = true;
  model.attention.out_bias = false;
  return model;
}

TransformerModel with_qk_norm(TransformerModel model) {
  model.attention.qk_norm = QkNorm::EachHead;
  return model;
}

TransformerModel qwen2(const ModelConfig& config) {
  return with_qkv_bias(any_qwen(config, kQwen2));
}

TransformerModel qwen2_vl(const ModelConfig& config) {
  return with_qkv_bias(any_qwen(config, kQwen2Vl, 80));
}

TransformerModel qwen3(const ModelConfig& config) { return with_qk_norm(any_qwen(config, kQwen3)); }

TransformerModel qwen3_vl(const ModelConfig& config) {
  return with_qk_norm(decoder(config, kQwen3Vl));
}

TransformerModel any_gemma(const ModelConfig& config, const DecoderDefaults& defaults) {
  TransformerModel model = decoder(config, defaults);
  model.feed_forward.activation =
      config.activation("hidden_activation", config.activation("hidden_act", Opcode::Gelu));
  model.scales_embeddings = true;
  model.is_bidirectional = config.flag("use_bidirectional_attention", false);
  model.ties_head = true;
  return model;
}

TransformerModel gemma(const ModelConfig& config) {
  TransformerModel model = any_gemma(config, kGemma);
  set_stated_windows(model, config);
  return model;
}

TransformerModel gemma2(const ModelConfig& config) {
  TransformerModel model = any_gemma(config, kGemma2);
  model.placement = NormPlacement::Around;
  model.attention.soft_cap = !config.is_null("attn_logit_softcapping");
  model.caps_logits = !config.is_null("final_logit_softcapping");
  set_windows(model, config, [](int64_t layer) { return layer % 2 == 0; });
  return model;
}

TransformerModel gemma3(const ModelConfig& config) {
  TransformerModel model = any_gemma(config, kGemma3);
  model.placement = NormPlacement::Around;
  model.attention.qk_norm = QkNorm::EachHead;
  model.attention.soft_cap = config.find("attn_logit_softcapping") != nullptr;
  model.caps_logits = config.find("final_logit_softcapping") != nullptr;
  const int64_t period = config.size("sliding_window_pattern", 6);
  set_windows(model, config, [&](int64_t layer) { return (layer + 1) % period != 0; });
  // A bidirectional Gemma 3 has half of its window on each side of a token.
  for (ModelLayer& layer : model.layers) {
    layer.window /= model.is_bidirectional ? 2 : 1;
  }
  return model;
}

TransformerModel phi3(const ModelConfig& config) {
  TransformerModel model = decoder(config, kPhi3);
  model.attention.qkv_bias = model.attention.out_bias = false;
  set_stated_windows(model, config);
  return model;
}

TransformerModel olmo2(const ModelConfig& config) {
  TransformerModel model = decoder(config, kOlmo2);
  model.placement = NormPlacement::AfterBranch;
  model.attention.qk_norm = QkNorm::AllHeads;
  return model;
}

TransformerModel gpt_neox(const ModelConfig& config) {
  TransformerModel model = decoder(config, kNeoX);
  model.norm = Opcode::LayerNorm;
  model.placement =
      config.flag("use_parallel_residual", true) ? NormPlacement::Parallel : NormPlacement::Before;
  model.attention.kv_heads = model.attention.heads;
  model.attention.qkv_bias = model.attention.out_bias = config.flag("attention_bias", true);
  model.feed_forward = {.hidden = model.feed_forward.hidden,
                        .activation = config.activation("hidden_act", Opcode::Gelu),
                        .bias = true};
  return model;
}

TransformerModel t5(const ModelConfig& config) {
  constexpr auto kForms = std::to_array<std::string_view>(
      {"relu", "gated-relu", "gelu", "gated-gelu", "silu", "gated-silu"});
  constexpr std::array kActivationNames{Opcode::Relu, Opcode::Gelu, Opcode::Silu};
  const YamlNode* given = config.find("feed_forward_proj");
  const size_t form = given == nullptr ? 0 : given->choice(kForms);
  const int64_t heads = config.size(config.alias("num_attention_heads", "num_heads"), 8);
  const size_t depth = config.depth(config.alias("num_hidden_layers", "num_layers"), 6);
  return {.width = config.size(config.alias("hidden_size", "d_model"), 512),
          .vocabulary = config.size("vocab_size", 32128),
          .positions = config.optional_size("n_positions", 512),
          .norm = Opcode::RmsNorm,
          .attention = {.heads = heads,
                        .kv_heads = heads,
                        .head_dim = config.size(config.alias("head_dim", "d_kv"), 64),
                        .causal = true},
          .feed_forward = {config.size("d_ff", 2048), kActivationNames[form / 2], form % 2 == 1},
          .layers = std::vector<ModelLayer>(config.find("num_decoder_layers") == nullptr
                                                ? depth
                                                : config.depth("num_decoder_layers", 1)),
          .encoder_layers = depth,
          .position_buckets = config.size("relative_attention_num_buckets", 32)};
}

/// Reads the experts' settings, and marks the layers for which `has_experts` is true. An expert has
/// as many hidden features as the dense MLP, unless `defaults` gives the family's own expert width.
template <typename HasExperts>
void set_experts(TransformerModel& model, const ModelConfig& config, std::string_view count_key,
                 Experts defaults, HasExperts has_experts) {
  model.experts = {config.count(count_key, defaults.count),
                   config.size("num_experts_per_tok", defaults.chosen), model.feed_forward};
  if (defaults.feed_forward.hidden > 1) {
    model.experts.feed_forward.hidden =
        config.size("moe_intermediate_size", defaults.feed_forward.hidden);
  }
  for (int64_t index = 0; ModelLayer & layer : model.layers) {
    layer.has_experts = model.experts.count > 0 && has_experts(index++);
  }
}

bool every_layer(int64_t /*layer*/) { return true; }

bool lists(const YamlNode* list, int64_t layer) {
  return list != nullptr && std::ranges::count(list->items(), layer, [](const YamlNode& item) {
                              return item.integer();
                            }) > 0;
}

TransformerModel mixtral(const ModelConfig& config) {
  TransformerModel model = decoder(config, kMistral);
  model.attention.qkv_bias = model.attention.out_bias = false;
  set_stated_windows(model, config);
  set_experts(model, config, config.alias("num_experts", "num_local_experts"), {8, 2}, every_layer);
  return model;
}

void set_qwen_experts(TransformerModel& model, const ModelConfig& config, const Experts& defaults) {
  const int64_t step = config.size("decoder_sparse_step", 1);
  set_experts(model, config, config.alias("num_experts", "num_local_experts"), defaults,
              [&](int64_t layer) {
                return (layer + 1) % step == 0 && !lists(config.find("mlp_only_layers"), layer);
              });
}

TransformerModel qwen2_moe(const ModelConfig& config) {
  TransformerModel model = decoder(config, kQwen2Moe);
  model.attention.qkv_bias = config.flag("qkv_bias", true);
  model.attention.out_bias = false;
  if (config.flag("use_sliding_window", false)) {
    const int64_t end = config.count("max_window_layers", 28);
    set_windows(model, config, [&](int64_t layer) { return layer % 2 == 0 && layer < end; });
  }
  set_qwen_experts(model, config, {60, 4, {1408}});
  model.experts.shared_hidden = config.size("shared_expert_intermediate_size", 5632);
  model.experts.shared_gate = true;
  return model;
}

TransformerModel qwen3_moe(const ModelConfig& config) {
  TransformerModel model = with_qk_norm(decoder(config, kQwen3Moe));
  if (config.flag("use_sliding_window", false)) {
    set_windows(model, config, every_layer);
  }
  set_qwen_experts(model, config, {128, 8, {768}});
  return model;
}

TransformerModel qwen3_vl_moe(const ModelConfig& config) {
  TransformerModel model = with_qk_norm(decoder(config, kQwen3VlMoe));
  set_qwen_experts(model, config, {60, 4, {1408}});
  return model;
}

TransformerModel deepseek_v3(const ModelConfig& config) {
  TransformerModel model = decoder(config, kDeepSeek);
  model.attention.kv_heads = model.attention.heads;
  model.attention.head_dim = config.size("qk_nope_head_dim", 128);
  model.attention.latent = {config.size("kv_lora_rank", 512),
                            config.is_null("q_lora_rank") ? 0 : config.size("q_lora_rank", 1536),
                            config.size("qk_rope_head_dim", 64), config.size("v_head_dim", 128)};
  const int64_t first = config.count("first_k_dense_replace", 3);
  set_experts(model, config, config.alias("num_local_experts", "n_routed_experts"),
              {256, 8, {2048}}, [&](int64_t layer) { return layer >= first; });
  model.experts.shared_hidden =
      checked_mul(model.experts.feed_forward.hidden, config.count("n_shared_experts", 1));
  return model;
}

TransformerModel gpt_oss(const ModelConfig& config) {
  TransformerModel model = decoder(config, kGptOss);
  model.attention.qkv_bias = model.attention.out_bias = config.flag("attention_bias", true);
  model.attention.sinks = model.feed_forward.bias = true;
  set_windows(
      model, config, [](int64_t layer) { return layer % 2 == 0; }, 128);
  set_experts(model, config, config.alias("num_experts", "num_local_experts"), {128, 4},
              every_layer);
  return model;
}

TransformerModel llama4(const ModelConfig& config) {
  TransformerModel model = decoder(config, kLlama4);
  model.attention.qk_norm = config.flag("use_qk_norm", true) ? QkNorm::WithoutScale : QkNorm::None;
  model.attention.is_chunked = true;
  // Despite its name, this list has a 1 for each layer that does use rotary embeddings.
  const YamlNode* rotated = config.find("no_rope_layers");
  const int64_t period = config.size("no_rope_layer_interval", 4);
  for (int64_t index = 0; ModelLayer & layer : model.layers) {
    layer.has_no_positions = rotated != nullptr && index < std::ssize(rotated->items())
                                 ? rotated->items()[index].integer() == 0
                                 : (index + 1) % period == 0;
    ++index;
  }
  set_windows(
      model, config, [&](int64_t layer) { return !model.layers[layer].has_no_positions; },
      config.is_null("attention_chunk_size") ? 0 : config.size("attention_chunk_size", 8192));
  const YamlNode* listed = config.find("moe_layers");
  const int64_t step = config.size("interleave_moe_layer_step", 1);
  set_experts(model, config, "num_local_experts", {16, 1}, [&](int64_t layer) {
    return listed != nullptr ? lists(listed, layer) : (layer + 1) % step == 0;
  });
  model.experts.shared_hidden = model.feed_forward.hidden;
  model.feed_forward.hidden = config.size("intermediate_size_mlp", 16384);
  return model;
}

constexpr auto kFamilies = std::to_array<ModelFamily>({
    {"bert", bert, &kBertNames},
    {"roberta", roberta, &kRobertaNames},
    {"xlm-roberta", xlm_roberta, &kRobertaNames},
    {"distilbert", distilbert, &kDistilBertNames},
    {"gpt2", gpt2, &kGpt2Names},
    {"vit", vit, &kVitNames},
    {"llama", llama},
    {"mistral", mistral},
    {"qwen2", qwen2},
    {"qwen2_vl_text", qwen2_vl},
    {"qwen2_5_vl_text", qwen2_vl},
    {"qwen3", qwen3},
    {"qwen3_vl_text", qwen3_vl},
    {"gemma", gemma},
    {"gemma2", gemma2},
    {"gemma3_text", gemma3},
    {"phi3", phi3, &kPhi3Names},
    {"olmo2", olmo2},
    {"gpt_neox", gpt_neox, &kNeoXNames},
    {"t5", t5, &kT5Names},
    {"mixtral", mixtral, &kMixtralNames},
    {"qwen2_moe", qwen2_moe},
    {"qwen3_moe", qwen3_moe},
    {"qwen3_vl_moe_text", qwen3_vl_moe},
    {"deepseek_v3", deepseek_v3, &kDeepSeekNames},
    {"gpt_oss", gpt_oss},
    {"llama4_text", llama4, &kLlama4Names},
});

}  // namespace

std::span<const ModelFamily> model_families() { return kFamilies; }

}  // namespace tpusim::huggingface
