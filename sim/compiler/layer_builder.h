// From the graph's operators to the layers that the chip runs.
#pragma once

#include <vector>

#include "sim/compiler/compile_options.h"
#include "sim/compiler/layer.h"

namespace tpusim {

std::vector<Layer> build_layers(const Graph& graph, const std::vector<Placement>& placements,
                                const ChipConfig& chip, const CompileOptions& options);

}  // namespace tpusim
