// Sharing a layer among the cores of a chip.
#pragma once

#include <vector>

#include "sim/compiler/kernels/layer.h"

namespace tpusim {

/// Gives each layer a task for each of several cores. A matmul or a convolution is cut along the
/// loop that balances the cores best and has them read least twice; k is never cut, so the sums do
/// not change. Work too small to gain stays on one core.
void split_among_cores(std::vector<Layer>& layers, const ChipSpec& chip);

}  // namespace tpusim
