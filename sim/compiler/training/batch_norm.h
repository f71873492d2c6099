#pragma once

#include "sim/graph/graph.h"

namespace tpusim {

/// Puts back the batch norms that an exporter folded into the convolutions or wrote out with fixed
/// statistics, since a training step computes the statistics from each batch. Does nothing unless
/// the graph `hides_batch_norm`.
void restore_batch_norm(Graph& graph);

}  // namespace tpusim
