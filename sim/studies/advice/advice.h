// Advice that is measured: each change is simulated.
#pragma once

#include "sim/engine/simulate.h"

namespace tpusim {

/// Fills in the result's `advice` and `padding_losses`. `result` is that of the chip and options.
void add_advice(Result& result, const ChipConfig& chip, const RunOptions& options,
                const std::function<void(double)>& progress = {});

}  // namespace tpusim
