// Converts a tile to the block that the arrays run, and describes tilings as text.
#pragma once

#include <string>
#include <vector>

#include "sim/compiler/kernels/layer.h"

namespace tpusim {

/// The iterations of each role in a tile.
struct BlockSize {
  PerRole<int64_t> of;
  /// The runs of k that start a fold each, unless taps share folds.
  int64_t taps = 1;
};

BlockSize block_size(const LoopNest& nest, const AxisValues& tile);

/// The block that the arrays run for a tile, mapped to them as well as the compiler may.
MatrixBlock make_block(const ChipConfig& chip, const LoopNest& nest, const BlockSize& size,
                       bool swapped);

/// The block of a whole tile on the layer's first core, and the number of groups packed into one
/// fold.
std::pair<MatrixBlock, int64_t> usual_block(const ChipConfig& chip, const Layer& layer);

/// For people: "m 512, n 256, k 1024, m outer, 16 steps".
std::string describe_tiling(const Layer& layer);

}  // namespace tpusim
