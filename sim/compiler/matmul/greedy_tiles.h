#pragma once

#include "sim/compiler/matmul/fused_matmul.h"

namespace tpusim {

/// Tiles by the method of Gemmini's library, which weighs no traffic. It starts from the whole
/// layer and shortens the longest loop until two of each tile fit in `room`. Then it lengthens the
/// loops in turn for as long as they fit.
AxisValues greedy_tiles(const FusedMatmul& matmul, const ChipSpec& chip, const Room& room);

}  // namespace tpusim
