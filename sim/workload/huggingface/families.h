// What each `model_type` calls its sizes, and their defaults in the transformers library.
#pragma once

#include <span>
#include <string_view>

#include "sim/workload/huggingface/config.h"
#include "sim/workload/huggingface/model.h"

namespace tpusim::huggingface {

struct ModelFamily {
  std::string_view model_type;
  /// Its `head` is that of the family's bare model.
  TransformerModel (*read)(const ModelConfig& config);
  /// Its sizes are under `text_config`.
  bool is_nested = false;
};

std::span<const ModelFamily> model_families();

}  // namespace tpusim::huggingface
