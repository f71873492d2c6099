// Converts a tile of a loop nest to the block that the arrays run.
#pragma once

#include "models/array/fold_plan.h"
#include "sim/compiler/nests/loop_nest.h"
#include "sim/config/chip_config.h"

namespace tpusim {

/// The iterations of each role in a tile.
struct BlockSize {
  PerRole<int64_t> of;
  /// The runs of k that start a fold each, unless taps share folds.
  int64_t taps = 1;
  /// The positions along m that lie in one row of an image, or 0 if m runs over no image.
  int64_t row = 0;
};

BlockSize block_size(const LoopNest& nest, const AxisValues& tile);

/// The block that the arrays run for a tile, mapped to them as well as the compiler may.
MatrixBlock make_block(const ChipConfig& chip, const LoopNest& nest, const BlockSize& size,
                       bool swapped);

}  // namespace tpusim
