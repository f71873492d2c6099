#pragma once

#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// Inside a program the compiler gives a layer norm the layout that it wants, but a program's
/// inputs and results have theirs fixed. If the policy says so, this puts a transposed copy between
/// them.
void copy_around_layer_norms(Graph& graph, const CompilerPolicy& policy);

/// Splits each normalization into a reduction for each of its statistics, and an elementwise
/// operator that reads them. Fusion then decides how many passes over memory they take.
void split_statistics(Graph& graph);

}  // namespace tpusim
