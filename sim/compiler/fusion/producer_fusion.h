// Fusion backward: cheap work moves into the groups that read its result.
#pragma once

#include <vector>

#include "sim/compiler/fusion/fusion.h"

namespace tpusim {

/// Dissolves each group of purely elementwise work into its readers, where that does not add to
/// the traffic. With several readers the work is done again in each, unless it is transcendental.
void fuse_producers(const Graph& graph, const Placements& placements,
                    std::vector<FusedGroup>& groups);

}  // namespace tpusim
