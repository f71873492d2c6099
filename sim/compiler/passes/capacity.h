#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

/// Gives every expert `factor` times its even share of the rows, as in GShard (Lepikhin et al.,
/// 2020). An expert that was routed fewer is padded, and one that was routed more drops the rest.
/// Throws InputError if the graph has no experts.
void limit_experts(Graph& graph, double factor);

/// Turns the grouped matmuls of experts that all have the same rows into plain batches of matmuls.
void batch_experts(Graph& graph);

}  // namespace tpusim
