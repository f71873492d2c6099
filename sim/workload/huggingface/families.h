// The keys in which each `model_type` gives its sizes, and their defaults in the transformers
// library.
#pragma once

#include <span>
#include <string_view>

#include "sim/workload/huggingface/config.h"
#include "sim/workload/huggingface/model.h"
#include "sim/workload/huggingface/modules.h"

namespace tpusim::huggingface {

struct ModelFamily {
  std::string_view model_type;
  /// Reads the family's keys. The returned model has the `head` of the family's base model.
  TransformerModel (*read)(const ModelConfig& config);
  const ModuleNames* names = &kLlamaNames;
};

std::span<const ModelFamily> model_families();

}  // namespace tpusim::huggingface
