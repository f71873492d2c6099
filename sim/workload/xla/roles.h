// The steps of assign_roles() that have files of their own.
#pragma once

#include <string>
#include <vector>

#include "sim/workload/xla/passes.h"
#include "sim/workload/xla/usage.h"

namespace tpusim::xla {

/// Leaves the arguments that hold examples as inputs, makes the weights parameters, and sets the
/// graph's batch, tokens and `example_inputs`. `given` are the names from --inputs.
void find_examples(Graph& graph, const Usage& usage, const std::vector<Argument>& arguments,
                   const std::vector<std::string>& given);

/// Marks the products of a training step that repeat forward work, as under
/// `jax.checkpoint`. Returns the level at which the backward pass begins: that of the first
/// recomputed product, or `gradient_level`, that of the first weight gradient, if it is lower.
int mark_recomputation(Emitted& program, const Usage& usage, int gradient_level);

}  // namespace tpusim::xla
