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

/// While the peak is above the usable HBM, drops an activation that only waits across the peak, and
/// repeats the groups that make it just before its next use. If the step cannot be made to fit, it
/// is left at the lowest peak that was reached.
void rematerialize(const Graph& graph, const Placements& placements, const ChipSpec& chip,
                   std::vector<FusedGroup>& groups);

}  // namespace tpusim
