// The search over the tilings of a matmul or a convolution.
#pragma once

#include "sim/compiler/matmul/fused_matmul.h"
#include "sim/compiler/tasks/tiling.h"

namespace tpusim {

/// Offers the shortlist every tiling that could get on it. If all the data that the matmul copies
/// fits in VMEM at once, only tilings that move each byte once are considered.
void search_matmul(const FusedMatmul& matmul, const TilingSearch& search);

}  // namespace tpusim
