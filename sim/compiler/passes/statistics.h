#pragma once

#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// Puts a transposed copy before each layer norm and after it, if the policy says so.
void copy_around_layer_norms(Graph& graph, const CompilerPolicy& policy);

/// Splits each normalization into a reduction for each of its statistics, and an elementwise
/// operator that reads them. Fusion then decides how many passes over memory they take.
void split_statistics(Graph& graph);

}  // namespace tpusim
