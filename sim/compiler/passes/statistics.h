#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

/// Splits each normalization into a reduction for each of its statistics, and an elementwise
/// operator that reads them. Fusion then decides how many passes over memory they take. With
/// `rounds_operands`, matmuls round fp32 to bf16, so a value that is stored only for one has 16
/// bits.
void split_statistics(Graph& graph, bool stores_exponentials, bool rounds_operands);

}  // namespace tpusim
