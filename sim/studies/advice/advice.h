// Advice that is measured: each change is simulated.
#pragma once

#include <string>

#include "sim/driver/simulate.h"
#include "sim/result/result.h"

namespace tpusim {

/// Fills in the result's `advice` and `padding_losses`. `result` is that of the chip and options.
void add_advice(Result& result, const ChipConfig& chip, const RunOptions& options,
                const std::function<void(double)>& progress = {});

/// The result's advice and padding losses, for a terminal. Empty if it has neither.
std::string format_advice(const Result& result);

}  // namespace tpusim
