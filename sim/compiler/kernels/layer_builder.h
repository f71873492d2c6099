// From fused groups to the layers that the chip runs.
#pragma once

#include <vector>

#include "sim/compiler/fusion/fusion.h"
#include "sim/compiler/kernels/layer.h"
#include "sim/compiler/passes/options.h"

namespace tpusim {

/// A layer for each group, on one core and not yet tiled.
std::vector<Layer> build_layers(const Graph& graph, const Placements& placements,
                                const std::vector<FusedGroup>& groups, const ChipConfig& chip,
                                const CompileOptions& options);

}  // namespace tpusim
