// Picks block sizes and loop order for the chip at hand.
#pragma once

#include <vector>

#include "sim/compiler/tiling/tiling.h"

namespace tpusim {

/// The `count` tilings with the best forecasts, best first; fewer if no more fit. Where the
/// operands and the result fit in VMEM together, only tilings that move each once are considered.
/// `cores` share HBM. Throws InputError without a place, with the least VMEM that would do, if none
/// fits.
std::vector<Tiling> best_tilings(const Task& task, size_t cores, const ChipConfig& chip,
                                 size_t count);

}  // namespace tpusim
