// From fused groups to the layers that the chip runs.
#pragma once

#include <vector>

#include "sim/compiler/compile_options.h"
#include "sim/compiler/fusion.h"
#include "sim/compiler/layer.h"

namespace tpusim {

/// A layer for each group.
std::vector<Layer> build_layers(const Graph& graph, const Placements& placements,
                                const std::vector<FusedGroup>& groups, const ChipConfig& chip,
                                const CompileOptions& options);

}  // namespace tpusim
