// From scheduled layers to a Program.
#pragma once

#include <span>

#include "sim/compiler/layers/layer.h"
#include "sim/program/program.h"

namespace tpusim {

/// `tensors` describes the graph's tensors, by their ids. A program that is only run on trial can
/// do without.
ir::Program lower(std::span<const ScheduledLayer> layers, const ChipConfig& chip,
                  std::vector<ir::Tensor> tensors = {});

std::vector<ir::Tensor> program_tensors(const Graph& graph, const Placements& placements);

}  // namespace tpusim
