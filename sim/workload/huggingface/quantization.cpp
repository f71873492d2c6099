#include "sim/workload/huggingface/quantization.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "sim/support/files.h"
#include "sim/support/text.h"

namespace tpusim::huggingface {
namespace {

constexpr int64_t kScaleBits = 16;

[[noreturn]] void refuse_scheme(const YamlNode& node, std::string_view problem) {
  node.fail(fmt::format("{}; remove the quantization config, and give --weights fp8, int8 or int4",
                        problem));
}

/// Whether the key is present and has the value, ignoring case.
bool says(const ModelConfig& config, std::string_view key, std::string_view value) {
  const YamlNode* node = config.find(key);
  return node != nullptr && equal_ignoring_case(trim(node->text()), value);
}

std::span<const YamlNode> listed(const ModelConfig& config, std::string_view key) {
  const YamlNode* list = config.find(key);
  if (list == nullptr) {
    return {};
  }
  return list->is_scalar() ? std::span(list, 1) : list->items();
}

std::span<const YamlNode> keyed(const ModelConfig& config, std::string_view key) {
  const YamlNode* map = config.find(key);
  return map == nullptr ? std::span<const YamlNode>() : map->entries();
}

DataType of_width(const ModelConfig& config, std::string_view key, int64_t otherwise) {
  const int64_t bits = config.size(key, otherwise);
  if (bits != 4 && bits != 8) {
    refuse_scheme(config.root.at(key), "only 4 and 8 bits are modelled");
  }
  return bits == 4 ? DataType::Int4
                   : (says(config, "type", "float") ? DataType::Float8 : DataType::Int8);
}

/// A group size of -1 means one scale for each output feature.
int64_t group_size(const ModelConfig& config, int64_t otherwise) {
  const std::string_view key = config.alias("q_group_size", "group_size");
  return says(config, key, "-1") || says(config, key, "-1.0") ? 0 : config.count(key, otherwise);
}

int64_t block_size(const ModelConfig& config, std::string_view key) {
  return config.find(key) == nullptr ? 0 : element_count(config.extent(key, 1));
}

/// Keeps the modules that the config lists unquantized. The methods have different keys for the
/// list, and converted checkpoints mix the keys.
void skip_listed(Quantization& out, const ModelConfig& config,
                 ModuleTest (*by_pattern)(const YamlNode&)) {
  for (const std::string_view key : {"modules_to_not_convert", "llm_int8_skip_modules",
                                     "ignored_layers", "exclude_modules", "ignore"}) {
    for (const YamlNode& item : listed(config, key)) {
      out.rules.push_back({item.text().starts_with("re:") ? by_target(item) : by_pattern(item)});
    }
  }
}

void quantize_kind(Quantization& out, ModuleKind kind, std::optional<MatrixFormat> format) {
  out.rules.push_back({[kind](const Module& module) { return module.kind == kind; }, format});
}

void quantize_layers(Quantization& out, const MatrixFormat& format, bool with_head = false) {
  quantize_kind(out, ModuleKind::Linear, format);
  quantize_kind(out, ModuleKind::Expert, format);
  quantize_kind(out, ModuleKind::Head, with_head ? std::optional(format) : std::nullopt);
}

/// The format of GPTQ and AWQ, whose zero points are as wide as their weights. A key that is absent
/// keeps its value in `base`.
MatrixFormat grouped_format(const ModelConfig& config, const MatrixFormat& base) {
  const DataType type = of_width(config, config.alias("w_bit", "bits"), element_bits(base.type));
  const bool has_zeros =
      config.flag("zero_point", !config.flag("sym", base.group_bits == kScaleBits));
  return {type, group_size(config, base.group), kScaleBits + (has_zeros ? element_bits(type) : 0)};
}

void awq(Quantization& out, const ModelConfig& config) {
  skip_listed(out, config, by_substring);
  quantize_layers(out, grouped_format(config, {DataType::Int4, 128, kScaleBits + 4}),
                  config.flag("lm_head", false));
}

void gptq(Quantization& out, const ModelConfig& config) {
  const MatrixFormat format = grouped_format(config, {DataType::Int4, 128});
  const bool with_head = config.flag("lm_head", false);
  skip_listed(out, config, by_substring);
  // `modules_in_block_to_quantize` is a list of lists, which names all that is quantized.
  std::vector<ModuleTest> chosen;
  for (const YamlNode& step : listed(config, "modules_in_block_to_quantize")) {
    std::ranges::transform(step.is_list() ? step.items() : std::span(&step, 1),
                           std::back_inserter(chosen), by_substring);
  }
  out.rules.push_back({[=](const Module& module) {
    if (module.kind == ModuleKind::Embedding || module.kind == ModuleKind::Head) {
      return module.kind == ModuleKind::Embedding || !with_head;
    }
    return !chosen.empty() &&
           std::ranges::none_of(chosen, [&](const ModuleTest& test) { return test(module); });
  }});
  // A key of `dynamic` is "-:REGEX" to skip modules, or "+:REGEX" or "REGEX" to change their
  // format.
  for (const YamlNode& entry : keyed(config, "dynamic")) {
    const std::string& key = entry.key();
    const bool skips = key.starts_with("-:");
    out.rules.push_back({by_regex(key.substr(skips || key.starts_with("+:") ? 2 : 0), entry),
                         skips ? std::nullopt : std::optional(grouped_format({entry}, format))});
  }
  quantize_layers(out, format, with_head);
}

/// MXFP4 has 4-bit floats with an 8-bit scale for every 32.
constexpr MatrixFormat kMxFp4{DataType::Int4, 32, 8};

void mxfp4(Quantization& out, const ModelConfig& config) {
  skip_listed(out, config, by_path);
  quantize_kind(out, ModuleKind::Expert, kMxFp4);
}

void fp8(Quantization& out, const ModelConfig& config) {
  skip_listed(out, config, by_path);
  const std::string_view experts = config.alias("store_dtype", "expert_dtype");
  if (says(config, experts, "fp4") || says(config, experts, "mxfp4")) {
    quantize_kind(out, ModuleKind::Expert, kMxFp4);
  } else if (config.find(experts) != nullptr && !says(config, experts, "fp8")) {
    refuse_scheme(config.root.at(experts), "only fp8, fp4 and mxfp4 are modelled");
  }
  quantize_layers(out, {.type = DataType::Float8,
                        .group = block_size(config, "weight_block_size"),
                        .activations = DataType::Float8});
}

void eetq(Quantization& out, const ModelConfig& config) {
  skip_listed(out, config, by_path);
  quantize_layers(out, {DataType::Int8});
}

/// At 4 bits, bitsandbytes stores a 32-bit scale for every 64 weights, or an 8-bit one with double
/// quantization. At 8 bits it quantizes the activations too.
void bitsandbytes(Quantization& out, const ModelConfig& config) {
  skip_listed(out, config, by_path);
  const bool is_4bit = config.flag(config.alias("load_in_4bit", "_load_in_4bit"), false);
  // In transformers, a list of modules to skip replaces the default list, which holds the head.
  quantize_layers(out,
                  is_4bit ? MatrixFormat{DataType::Int4, 64,
                                         config.flag("bnb_4bit_use_double_quant", false) ? 8 : 32}
                          : MatrixFormat{DataType::Int8, 0, 32, DataType::Int8},
                  config.find("llm_int8_skip_modules") != nullptr);
}

/// MLX's `affine` mode stores a 16-bit scale and a 16-bit offset for each group.
MatrixFormat mlx_format(const ModelConfig& config) {
  constexpr auto kModes = std::to_array<std::string_view>({"affine", "mxfp4", "nvfp4", "mxfp8"});
  constexpr std::array<MatrixFormat, kModes.size()> kFormats{
      {{DataType::Int4, 64, 32}, kMxFp4, {DataType::Int4, 16, 8}, {DataType::Float8, 32, 8}}};
  const YamlNode* mode = config.find("mode");
  const size_t index = mode == nullptr ? 0 : mode->choice(kModes);
  MatrixFormat format = kFormats[index];
  format.type = index == 0 ? of_width(config, "bits", 4) : format.type;
  format.group = group_size(config, format.group);
  return format;
}

/// MLX quantizes the embedding and the head too. A key with a module's name gives that module its
/// own format, or is false to skip the module.
void mlx(Quantization& out, const ModelConfig& config) {
  for (const YamlNode& entry : config.root.entries()) {
    if (entry.is_map()) {
      out.rules.push_back({by_name(entry.key()), mlx_format({entry})});
    } else if (says(config, entry.key(), "false")) {
      out.rules.push_back({by_name(entry.key())});
    }
  }
  quantize_layers(out, mlx_format(config), /*with_head=*/true);
  quantize_kind(out, ModuleKind::Embedding, mlx_format(config));
}

void warn_of_fp4_activations(Quantization& out) {
  const std::string warning =
      out.place + ": no TPU multiplies 4-bit floats, so only the weights are taken as 4 bits";
  if (std::ranges::count(out.warnings, warning) == 0) {
    out.warnings.push_back(warning);
  }
}

/// The format of one of compressed-tensors' `config_groups`.
std::optional<MatrixFormat> group_format(Quantization& out, const ModelConfig& group) {
  if (group.find("weights") == nullptr) {
    return {};
  }
  const ModelConfig weights{group.root.at("weights")};
  MatrixFormat format{of_width(weights, "num_bits", 8),
                      group_size(weights, block_size(weights, "block_structure"))};
  // Floats in groups of 16 or 32 are the NV and MX formats, which have 8-bit scales.
  if (says(weights, "type", "float") && (format.group == 16 || format.group == 32)) {
    format.group_bits = 8;
  }
  format.group_bits += weights.flag("symmetric", true) ? 0 : element_bits(format.type);
  if (const YamlNode* node = group.find("input_activations")) {
    const ModelConfig inputs{*node};
    if (inputs.size("num_bits", 8) == 4 && says(inputs, "type", "float")) {
      warn_of_fp4_activations(out);
    } else if (inputs.size("num_bits", 8) < 16) {
      format.activations = of_width(inputs, "num_bits", 8);
    }
  }
  return format;
}

void add_groups(Quantization& out, const ModelConfig& config) {
  // A later group replaces an earlier one that has the same target.
  std::map<std::pair<int, std::string>, QuantizationRule> ranked;
  for (const YamlNode& group : keyed(config, "config_groups")) {
    if (!group.is_map()) {
      refuse_scheme(group, "a scheme that is given only by its name is not modelled");
    }
    const std::optional<MatrixFormat> format = group_format(out, {group});
    if (listed({group}, "targets").empty()) {
      group.fail(R"(it has no targets; add "targets": ["Linear"] to quantize every matrix)");
    }
    for (const YamlNode& target : listed({group}, "targets")) {
      ranked[{target_rank(target.text()), target.text()}] = {by_target(target), format};
    }
  }
  for (auto& [rank, rule] : ranked) {
    out.rules.push_back(std::move(rule));
  }
}

void compressed_tensors(Quantization& out, const ModelConfig& config) {
  if (const YamlNode* sparsity = config.find("sparsity_config");
      sparsity != nullptr && ModelConfig{*sparsity}.find("format") != nullptr &&
      !says({*sparsity}, "format", "dense")) {
    sparsity->fail("it is not read; remove it, and give --sparsity, as in --sparsity 2:4");
  }
  if (!keyed(config, "transform_config").empty()) {
    out.warnings.push_back(out.place + ": the rotations in transform_config are not costed");
  }
  skip_listed(out, config, by_target);
  add_groups(out, config);
}

struct ModelOptAlgorithm {
  std::string_view name;
  MatrixFormat format;
};

constexpr auto kModelOptAlgorithms = std::to_array<ModelOptAlgorithm>({
    {"FP8", {DataType::Float8, 0, 16, DataType::Float8}},
    {"FP8_PER_CHANNEL_PER_TOKEN", {DataType::Float8, 0, 16, DataType::Float8}},
    {"FP8_PB_WO", {DataType::Float8, int64_t{128} * 128}},
    {"W8A16_FP8", {DataType::Float8}},
    {"MXFP8", {DataType::Float8, 32, 8, DataType::Float8}},
    {"NVFP4", {DataType::Int4, 16, 8}},
    {"W4A16_NVFP4", {DataType::Int4, 16, 8}},
    {"INT8_PB_WO", {DataType::Int8, 128}},
    {"W8A8_SQ_PER_CHANNEL", {DataType::Int8, 0, 16, DataType::Int8}},
    {"W4A16_AWQ", {DataType::Int4, 128}},
    {"W4A8_AWQ", {DataType::Int4, 128, 16, DataType::Float8}},
});

MatrixFormat modelopt_format(Quantization& out, const ModelConfig& config) {
  const auto* found = std::ranges::find_if(kModelOptAlgorithms, [&](const ModelOptAlgorithm& row) {
    return says(config, "quant_algo", row.name);
  });
  if (found == kModelOptAlgorithms.end()) {
    const YamlNode& name = config.root.at("quant_algo");
    refuse_scheme(name, quote(name.text()) + " is not modelled");
  }
  if (found->name == "NVFP4") {
    warn_of_fp4_activations(out);
  }
  MatrixFormat format = found->format;
  if (format.type != DataType::Float8 && format.group > 0) {
    format.group = group_size(config, format.group);
  }
  return format;
}

void modelopt(Quantization& out, const ModelConfig& config) {
  skip_listed(out, config, by_substring);
  // Early versions list no exclusions, and never quantize the head.
  const bool with_head = !out.rules.empty();
  if (says(config, "quant_algo", "MIXED_PRECISION")) {
    for (const YamlNode& layer : config.root.at("quantized_layers").entries()) {
      out.rules.push_back({by_name(layer.key()), modelopt_format(out, {layer})});
    }
  } else if (config.find("quant_algo") != nullptr) {
    quantize_layers(out, modelopt_format(out, config), with_head);
  } else {
    add_groups(out, config);
  }
}

struct Method {
  std::string_view name;
  void (*read)(Quantization& out, const ModelConfig& config);
  /// Keys that only this method has, which identify a config without `quant_method`.
  std::array<std::string_view, 3> own_keys;
};

constexpr auto kMethods = std::to_array<Method>({
    {"gptq", gptq, {"desc_act", "damp_percent", "true_sequential"}},
    {"awq", awq, {"w_bit", "q_group_size", "zero_point"}},
    {"bitsandbytes", bitsandbytes, {"load_in_4bit", "load_in_8bit"}},
    {"fp8", fp8, {"activation_scheme"}},
    {"fbgemm_fp8", fp8},
    {"eetq", eetq},
    {"mxfp4", mxfp4},
    {"modelopt", modelopt, {"quant_algo", "kv_cache_quant_algo"}},
    {"modelopt_fp4", modelopt},
    {"compressed-tensors", compressed_tensors, {"config_groups", "sparsity_config"}},
    {"mlx", mlx},
});

const Method& find_method(const ModelConfig& config, bool may_be_mlx) {
  const YamlNode* name = config.find("quant_method");
  const auto* found = std::ranges::find_if(kMethods, [&](const Method& method) {
    if (name != nullptr) {
      return says(config, "quant_method", method.name);
    }
    return (may_be_mlx && method.read == mlx && config.find("bits") != nullptr) ||
           std::ranges::any_of(method.own_keys, [&](std::string_view key) {
             return !key.empty() && config.find(key) != nullptr;
           });
  });
  if (found != kMethods.end()) {
    return *found;
  }
  if (name != nullptr) {
    refuse_scheme(*name, quote(name->text()) + " is not modelled");
  }
  std::array<std::string_view, kMethods.size()> names;
  std::ranges::transform(kMethods, names.begin(), &Method::name);
  config.root.fail(fmt::format("its keys do not tell the method; add a 'quant_method', one of {}",
                               fmt::join(names, ", ")));
}

std::optional<DataType> kv_cache_type(const ModelConfig& config) {
  const YamlNode* scheme = config.find(config.alias("kv_cache_quant_algo", "kv_cache_scheme"));
  if (scheme == nullptr) {
    return {};
  }
  if (scheme->is_map()) {
    return of_width({*scheme}, "num_bits", 8);
  }
  constexpr auto kNames = std::to_array<std::string_view>({"FP8", "INT8", "NVFP4", "none"});
  constexpr std::array<std::optional<DataType>, kNames.size()> kTypes{
      DataType::Float8, DataType::Int8, DataType::Int4, std::nullopt};
  return kTypes[scheme->choice(kNames)];
}

/// Looks for the quantization config in vLLM's order, after MLX's own key.
std::optional<YamlNode> find_quantization(const ModelConfig& whole, const ModelConfig& text,
                                          const std::filesystem::path& path) {
  for (const std::string_view key : {"quantization", "quantization_config", "compression_config"}) {
    for (const ModelConfig* config : {&whole, &text}) {
      if (const YamlNode* node = config->find(key); node != nullptr && !node->entries().empty()) {
        return *node;
      }
    }
  }
  // The files beside a config.json describe that checkpoint, and no other file in the folder.
  for (const char* name : {"hf_quant_config.json", "quantize_config.json", "quant_config.json"}) {
    const std::filesystem::path file = path.parent_path() / name;
    if (std::error_code absent;
        path.filename() == "config.json" && std::filesystem::exists(file, absent)) {
      return parse_json(read_text_file(file), file);
    }
  }
  return {};
}

}  // namespace

std::optional<Quantization> read_quantization(const ModelConfig& whole, const ModelConfig& text,
                                              const std::string& path) {
  const std::optional<YamlNode> found = find_quantization(whole, text, path);
  if (!found) {
    return {};
  }
  // ModelOpt's own file has its keys one level down.
  const YamlNode* inner = ModelConfig{*found}.find("quantization");
  const ModelConfig config{inner != nullptr ? *inner : *found};
  Quantization out{.place = config.root.place(), .kv_cache = kv_cache_type(config)};
  find_method(config, whole.find("quantization") != nullptr).read(out, config);
  return out;
}

}  // namespace tpusim::huggingface
