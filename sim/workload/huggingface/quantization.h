#pragma once

#include "sim/workload/huggingface/config.h"
#include "sim/workload/huggingface/model.h"

namespace tpusim::huggingface {

/// Reads a `quantization_config`. Throws InputError if its method or width is not modelled.
Quantization read_quantization(const ModelConfig& config);

}  // namespace tpusim::huggingface
