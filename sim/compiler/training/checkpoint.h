#pragma once

#include "sim/compiler/passes/options.h"
#include "sim/graph/graph.h"

namespace tpusim {

bool has_repeated_blocks(const Graph& graph);

/// Makes the backward pass recompute the tensors inside repeated blocks that the policy does not
/// save, each just before its first use. Throws InputError if the graph has no repeated block.
void apply_checkpoint(Graph& graph, Checkpoint policy);

}  // namespace tpusim
