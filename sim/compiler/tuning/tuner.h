// Choices by trial runs, where the forecast is too close to call.
#pragma once

#include <span>

#include "sim/compiler/kernels/layer.h"

namespace tpusim {

/// Trials use the fast models, so that no choice depends on `mxu.model` or on the detail of
/// `hbm.model`.
Cycles trial_cycles(std::span<const Layer> layers, ChipConfig chip);

/// Where a mapped layer weighs in the whole run and is quick to simulate, tries its best few
/// mappings and keeps the fastest.
void autotune(std::vector<Layer>& layers, const ChipConfig& chip);

}  // namespace tpusim
