#pragma once

#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// Inside a program the compiler chooses a layer norm's layout, but the layouts of the program's
/// inputs and results are fixed. If `policy.layer_norm_relayout` is set, this pass inserts a
/// transposing copy between a layer norm and a program input that it reads or a result that it
/// writes.
void copy_around_layer_norms(Graph& graph, const CompilerPolicy& policy);

/// Splits each normalization into a reduction for each of its statistics, and an elementwise
/// operator that reads them. Fusion then decides how many passes over memory they take.
void split_statistics(Graph& graph);

}  // namespace tpusim
