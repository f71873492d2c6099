// `--advise`: ranks possible changes to a run by simulating each one.
#pragma once

#include <string>

#include "sim/driver/simulate.h"
#include "sim/result/result.h"

namespace tpusim {

/// Fills in `advice` and `padding_losses`. `result` must come from running this chip with these
/// options.
void add_advice(Result& result, const ChipConfig& chip, const RunOptions& options,
                const std::function<void(double)>& progress = {});

/// The result's advice and padding losses, for a terminal. Empty if the result has neither.
std::string format_advice(const Result& result);

}  // namespace tpusim
