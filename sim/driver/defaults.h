#pragma once

#include "sim/compiler/passes/options.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// Fills in the precision and the optimizer as a practitioner would, where the options leave them
/// open. Throws InputError if an option needs a training step and there is none, or if the graph
/// is too large to train.
CompileOptions with_defaults(CompileOptions options, const Graph& graph, const ChipConfig& chip);

}  // namespace tpusim
