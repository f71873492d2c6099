// From fused groups to the layers that the chip runs.
#pragma once

#include <vector>

#include "sim/compiler/fusion/fusion.h"
#include "sim/compiler/layers/layer.h"
#include "sim/compiler/passes/options.h"
#include "sim/compiler/passes/placement.h"

namespace tpusim {

/// A layer for each group, with every tensor in HBM. `values` is the real data of a graph
/// of one plain matmul, if it is to be computed.
std::vector<Layer> build_layers(const Graph& graph, const Placements& placements,
                                const std::vector<FusedGroup>& groups, const ChipConfig& chip,
                                const CompileOptions& options, const Mesh& mesh,
                                const BlockValues& values);

}  // namespace tpusim
