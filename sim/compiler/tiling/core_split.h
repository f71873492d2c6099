// Sharing a layer among the cores of a chip.
#pragma once

#include <vector>

#include "sim/compiler/kernels/layer.h"

namespace tpusim {

/// Each layer as one task, or as one for each of several cores, side by side. A matmul or a
/// convolution is cut along the loop that balances the cores best and has them read least twice;
/// k is never cut, so the sums do not change. Work too small to gain stays on one core.
std::vector<Task> share_among_cores(const std::vector<Layer>& layers, const ChipSpec& chip);

}  // namespace tpusim
