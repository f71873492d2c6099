// Which axes of an operator's tensors run together, so that to divide one is to divide all.
#pragma once

#include <vector>
#include "sim/graph/graph.h"

namespace tpusim {

/// An axis that cannot be divided.
inline constexpr int kWhole = -1;

/// The number of a loop for each axis. A loop that the result lacks is summed over.
struct OperatorLoops {
  std::vector<std::vector<int>> inputs;
  std::vector<int> result;
};

/// `shapes` has those of the undivided graph, by tensor. A reshape's axes are all kWhole.
OperatorLoops find_loops(const Operator& op, const std::vector<Shape>& shapes);

}  // namespace tpusim
