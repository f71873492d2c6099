// Finds the optimizer in a training step that came with its own.
#pragma once

#include <vector>
#include "sim/graph/graph.h"

namespace tpusim {

/// Whether an optimizer could have the operator: elementwise work, movement, or a reduction to a
/// scalar, such as the norm by which gradients are clipped.
bool could_be_in_optimizer(const Graph& graph, const Operator& op);

/// For each tensor, whether it leads to an operator that no optimizer could have.
std::vector<bool> find_model_operands(const Graph& graph);

/// For each operator, whether it is part of the update of a weight matrix or of that matrix's
/// optimizer state. The updates of vectors, and work on scalars, are not.
std::vector<bool> find_matrix_updates(const Graph& graph);

}  // namespace tpusim
