// The compiler's passes, in order.
#pragma once

#include "sim/compiler/compile_options.h"
#include "sim/compiler/layer.h"
#include "sim/compiler/memory_plan.h"

namespace tpusim {

struct Compiled {
  std::vector<Layer> layers;
  MemoryPlan memory;
  std::vector<std::string> warnings;
};

/// All but tiling, which depends on how the chip times it.
Compiled compile(Graph& graph, const ChipConfig& chip, const CompileOptions& options);

}  // namespace tpusim
