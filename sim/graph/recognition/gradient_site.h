// Finds the operators that automatic differentiation wrote for the gradient of a cone.
#pragma once

#include <optional>
#include <vector>

#include "sim/graph/recognition/cone.h"

namespace tpusim {

struct GradientSite {
  /// The gradient of the cone's result.
  TensorId from_result = -1;
  /// If the gradient's axes are in another order than the forward tensors', that order.
  std::vector<int> order;
  /// The operator that gives the gradient of the root.
  size_t of_root = 0;
  /// The gradient of the root may come in several terms, each added to a running sum. These are the
  /// additions of the other terms, each with the sum so far.
  std::vector<std::pair<size_t, TensorId>> additions;
  /// The operators that give the gradients of the scale and the shift.
  std::vector<size_t> of_sides;
};

/// Returns nothing unless the site explains all of the backward pass that reads the cone's inner
/// tensors.
std::optional<GradientSite> find_gradient(const Graph& graph, const ConeFinder& cones,
                                          const Cone& cone);

}  // namespace tpusim
