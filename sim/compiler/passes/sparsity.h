#pragma once

#include "sim/compiler/passes/options.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// Gives `options.sparsity` to the weights that only matmuls and convolutions read. Depthwise
/// filters stay dense, as do weights whose summed loop is shorter than a group.
void apply_sparsity(Graph& graph, const CompileOptions& options);

}  // namespace tpusim
