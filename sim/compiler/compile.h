// The compiler's passes, in order.
#pragma once

#include <optional>

#include "sim/compiler/layer.h"
#include "sim/compiler/memory_plan.h"
#include "sim/compiler/precision.h"

namespace tpusim {

struct Compiled {
  std::vector<Layer> layers;
  MemoryPlan memory;
};

/// All but tiling, which depends on how the chip times it.
Compiled compile(Graph& graph, const ChipConfig& chip, std::optional<Precision> precision);

}  // namespace tpusim
