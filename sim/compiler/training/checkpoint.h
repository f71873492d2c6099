#pragma once

#include "sim/compiler/passes/options.h"
#include "sim/graph/graph.h"

namespace tpusim {

bool has_repeated_blocks(const Graph& graph);

/// Has the backward pass compute again, just before it needs them, the tensors inside repeated
/// blocks that the policy does not save. Throws InputError if the graph has no such block.
void apply_checkpoint(Graph& graph, Checkpoint policy);

}  // namespace tpusim
