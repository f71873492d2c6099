// The compiler's passes, in order.
#pragma once

#include "sim/compiler/kernels/layer.h"
#include "sim/compiler/memory/memory_plan.h"
#include "sim/compiler/passes/options.h"

namespace tpusim {

/// The HBM that a model may use.
Bytes usable_memory(const HbmSpec& hbm);

struct Arrangement {
  Placements placements;
  std::vector<FusedGroup> groups;
  MemoryPlan memory;
};

/// The passes from graph to graph, and those that decide what lies in HBM when. What the user
/// should know goes to the graph's warnings.
Arrangement arrange(Graph& graph, const ChipConfig& chip, const CompileOptions& options);

/// Tiling comes after this, since it depends on how the chip times each choice.
std::vector<Layer> make_layers(Graph& graph, const Arrangement& arrangement, const ChipConfig& chip,
                               const CompileOptions& options);

}  // namespace tpusim
