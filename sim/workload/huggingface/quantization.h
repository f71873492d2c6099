// What a checkpoint's quantization config says about each matrix and about the KV cache.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/workload/huggingface/config.h"
#include "sim/workload/huggingface/patterns.h"

namespace tpusim::huggingface {

struct MatrixFormat {
  DataType type = DataType::Int8;
  /// The number of weights that share a scale, or 0 for one scale for each output feature.
  int64_t group = 0;
  /// The bits that each group's scale and zero point take together.
  int64_t group_bits = 16;
  /// The type to which the matrix's input is quantized, if it is quantized.
  std::optional<DataType> activations;
};

struct QuantizationRule {
  ModuleTest selects;
  /// Without a format, the selected modules keep the model's type.
  std::optional<MatrixFormat> format;
};

struct Quantization {
  /// The file and line of the config.
  std::string place;
  /// The first rule that selects a module decides its format.
  std::vector<QuantizationRule> rules;
  std::optional<DataType> kv_cache;
  std::vector<std::string> warnings;
};

/// Finds and reads the quantization config of the config.json at `path`, whose language model has
/// the keys `text`. Throws InputError if the method or a width is not modelled.
std::optional<Quantization> read_quantization(const ModelConfig& whole, const ModelConfig& text,
                                              const std::string& path);

}  // namespace tpusim::huggingface
