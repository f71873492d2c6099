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

/// While the peak exceeds the usable HBM, drops an activation that is live but unused at the peak,
/// and repeats the groups that produce it just before its next use. If the training step cannot be
/// made to fit, it is left at the lowest peak that was reached.
void rematerialize(const Graph& graph, const Placements& placements, const ChipSpec& chip,
                   std::vector<FusedGroup>& groups);

}  // namespace tpusim
