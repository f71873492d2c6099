// From a forward graph to a whole training step.
#pragma once

#include "models/link/link_spec.h"
#include "sim/compiler/passes/options.h"

namespace tpusim {

/// Adds batch norm's statistics, the loss, the backward pass, the exchange of gradients among
/// replicas, and the update. What the user should know goes to the graph's warnings. Throws
/// InputError if there is nothing to train, or no link to exchange over.
void make_training_step(Graph& graph, const CompileOptions& options, const LinkSpec& link);

}  // namespace tpusim
