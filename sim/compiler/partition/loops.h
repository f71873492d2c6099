// Which axes of an operator's tensors belong to the same loop. Sharding one axis of a loop shards
// all of them.
#pragma once

#include <vector>
#include "sim/graph/graph.h"

namespace tpusim {

/// The loop number of an axis that cannot be sharded.
inline constexpr int kIndivisible = -1;

/// The loop number of each axis of each tensor. A loop that the result lacks is summed over.
struct OperatorLoops {
  std::vector<std::vector<int>> inputs;
  std::vector<int> result;
};

/// `shapes` holds the shapes of the unsharded graph, indexed by tensor. All axes of a reshape are
/// kIndivisible.
OperatorLoops find_loops(const Operator& op, const std::vector<Shape>& shapes);

}  // namespace tpusim
