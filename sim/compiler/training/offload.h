// Keeps saved activations, or the optimizer's state, in the host's RAM while they are not needed.
#pragma once

#include "sim/compiler/passes/options.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// Adds the transfers that `options.offload` asks for to a training step. If they would move
/// nothing, the graph gets a warning.
void offload(Graph& graph, const CompileOptions& options);

}  // namespace tpusim
