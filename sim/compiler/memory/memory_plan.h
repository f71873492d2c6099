// How much HBM a graph needs, from the lifetimes of its tensors.
#pragma once

#include <vector>

#include "sim/compiler/fusion/fusion.h"
#include "sim/compiler/memory/footprint.h"

namespace tpusim {

struct MemoryPlan {
  Footprint footprint;
  /// What HBM holds during each group.
  std::vector<Bytes> held;
};

MemoryPlan plan_memory(const Graph& graph, const Placements& placements,
                       const std::vector<FusedGroup>& groups);

}  // namespace tpusim
