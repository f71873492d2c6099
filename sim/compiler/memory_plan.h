// How much HBM a graph needs, from the lifetimes of its tensors.
#pragma once

#include <vector>

#include "sim/compiler/layout.h"

namespace tpusim {

struct MemoryPlan {
  Bytes peak_bytes;
  /// The tensors alive at the peak, without their padding.
  Bytes unpadded_bytes;
};

/// Inputs and weights live throughout. Any other tensor lives from the operator that writes it to
/// the last that reads it, or to the end if it is a result.
MemoryPlan plan_memory(const Graph& graph, const std::vector<Placement>& placements);

}  // namespace tpusim
