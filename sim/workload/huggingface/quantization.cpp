#include "sim/workload/huggingface/quantization.h"

#include <algorithm>
#include "sim/support/text.h"

namespace tpusim::huggingface {

namespace {

constexpr const char* kAdvice = "remove quantization_config, and give --weights fp8, int8 or int4";

DataType of_width(const ModelConfig& config, std::string_view key, bool is_float = false) {
  const int64_t bits = config.size(key, 4);
  if (bits != 4 && bits != 8) {
    config.find(key)->fail(std::string("only 4 and 8 bits are modelled; ") + kAdvice);
  }
  return bits == 4 ? DataType::Int4 : (is_float ? DataType::Float8 : DataType::Int8);
}

/// A group size of -1 or null means one scale for each output feature.
int64_t group_size(const ModelConfig& config, int64_t otherwise) {
  const YamlNode* size = config.find("group_size");
  return size == nullptr ? otherwise : std::max<int64_t>(0, size->integer(-1));
}

Quantization by_groups(const ModelConfig& config) {
  return {of_width(config, config.alias("w_bit", "bits")), group_size(config, 128)};
}

Quantization fp8(const ModelConfig& config) {
  return {DataType::Float8, config.find("weight_block_size") == nullptr
                                ? 0
                                : element_count(config.extent("weight_block_size", 1))};
}

/// bitsandbytes stores a 32-bit scale for every 64 weights, which is modelled as a 16-bit scale for
/// every 32. With double quantization the scales are a quarter of that size.
Quantization bitsandbytes(const ModelConfig& config) {
  if (!config.flag("load_in_4bit", false)) {
    return {DataType::Int8};
  }
  return {DataType::Int4, config.flag("bnb_4bit_use_double_quant", false) ? 128 : 32};
}

/// MXFP4 has 4-bit floats with an 8-bit scale for every 32, which is modelled as a 16-bit scale for
/// every 64.
Quantization mxfp4(const ModelConfig& /*config*/) { return {DataType::Int4, 64, true}; }

Quantization compressed_tensors(const ModelConfig& config) {
  const YamlNode& groups = config.root.at("config_groups");
  if (groups.entries().empty()) {
    groups.fail(std::string("it is empty; ") + kAdvice);
  }
  const ModelConfig weights{groups.entries()[0].at("weights")};
  const YamlNode* type = weights.find("type");
  return {of_width(weights, "num_bits", type != nullptr && type->text() == "float"),
          group_size(weights, 0)};
}

struct Method {
  std::string_view name;
  Quantization (*read)(const ModelConfig& config);
};

constexpr auto kMethods = std::to_array<Method>({
    {"gptq", by_groups},
    {"awq", by_groups},
    {"fp8", fp8},
    {"fbgemm_fp8", fp8},
    {"bitsandbytes", bitsandbytes},
    {"mxfp4", mxfp4},
    {"compressed-tensors", compressed_tensors},
});

}  // namespace

Quantization read_quantization(const ModelConfig& config) {
  const YamlNode* name = config.find("quant_method");
  if (name == nullptr) {
    return config.find("load_in_4bit") != nullptr || config.find("load_in_8bit") != nullptr
               ? bitsandbytes(config)
               : by_groups(config);
  }
  for (const Method& method : kMethods) {
    if (equal_ignoring_case(method.name, trim(name->text()))) {
      return method.read(config);
    }
  }
  name->fail(quote(name->text()) + " is not modelled; " + kAdvice);
}

}  // namespace tpusim::huggingface
