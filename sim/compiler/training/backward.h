// Reverse-mode differentiation of a graph.
#pragma once

#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

inline constexpr TensorId kNoGradient = -1;

/// Appends the backward operators of the forward phase. `gradients` has, by tensor, the gradient
/// so far: the loss's to begin with, and any sum that a parameter's is to be added to in place. It
/// ends with the gradient of each of `wanted` that the loss depends on.
void add_backward(Graph& graph, const std::vector<TensorId>& wanted, bool sync_batch_norm,
                  std::vector<TensorId>& gradients);

}  // namespace tpusim
