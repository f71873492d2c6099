// How much HBM a graph needs, from the lifetimes of its tensors.
#pragma once

#include <vector>

#include "sim/compiler/fusion.h"

namespace tpusim {

struct MemoryPlan {
  Bytes peak_bytes;
  /// The tensors alive at the peak, without their padding.
  Bytes unpadded_bytes;
};

/// Inputs and weights live throughout. Any other tensor lives from the group that writes it to
/// the last that reads it, or to the end if it is a result.
MemoryPlan plan_memory(const Graph& graph, const Placements& placements,
                       const std::vector<FusedGroup>& groups);

}  // namespace tpusim
