// Rematerialization: computing an activation again instead of keeping it.
#pragma once

#include <vector>

#include "sim/compiler/fusion/fusion.h"

namespace tpusim {

/// While the peak is above the usable HBM, drops an activation that only waits across the peak, and
/// repeats the groups that make it just before its next use. If the step cannot be made to fit, it
/// is left at the lowest peak that was reached.
void rematerialize(const Graph& graph, const Placements& placements, const ChipSpec& chip,
                   std::vector<FusedGroup>& groups);

}  // namespace tpusim
