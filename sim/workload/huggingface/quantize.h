#pragma once

#include "sim/workload/huggingface/modules.h"
#include "sim/workload/huggingface/quantization.h"

namespace tpusim::huggingface {

/// Gives the graph's matrices and KV cache the types that `quantization` states, and adds the
/// operators that quantize activations. `is_wrapped` is as in find_module().
void quantize(Graph& graph, const Quantization& quantization, const ModuleNames& names,
              bool is_wrapped);

}  // namespace tpusim::huggingface
