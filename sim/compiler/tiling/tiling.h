// Cutting layers among cores, and into steps that fit in VMEM.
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

/// For people: "m 512, n 256, k 1024, m outer, 16 steps".
std::string describe_tiling(const Layer& layer);

/// The `count` tilings with the best forecasts, best first; fewer if no more fit. Where the
/// operands and the result fit in VMEM together, only tilings that move each once are considered.
/// `cores` share HBM. Throws InputError without a place, with the least VMEM that would do, if none
/// fits.
std::vector<Tiling> best_tilings(const Task& task, size_t cores, const ChipConfig& chip,
                                 size_t count);

/// Gives each layer a task for each of several cores. A matmul or a convolution is cut along the
/// loop that balances the cores best and has them read least twice; k is never cut, so the sums do
/// not change. Work too small to gain stays on one core.
void split_among_cores(std::vector<Layer>& layers, const ChipSpec& chip);

}  // namespace tpusim
