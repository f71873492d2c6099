// How a layer is cut into steps that fit in VMEM.
#pragma once

#include <string>

#include "sim/compiler/kernels/task.h"

namespace tpusim {

/// How long an input's tiles stay in VMEM.
enum class Hold : uint8_t {
  Tile,   ///< For one step
  Panel,  ///< While the inner loop runs; for the outer input only
  Whole,  ///< While the group's loops run, so that each byte is loaded once
};

/// The loops run in the order group, outer, inner, k. With k innermost, partial sums never leave
/// the chip. A step loads the tiles that it lacks, multiplies one block, and stores finished sums.
struct Tiling {
  AxisValues tile{};
  /// The input whose own loop is the outer one.
  Side outer = Side::Lhs;
  PerSide<Hold> hold;
  /// The arrays compute the transposed product.
  bool swapped = false;
  /// With 2, a step's transfers overlap the work of its neighbours.
  int64_t buffers = 2;
  int64_t steps = 1;
  /// The tiler's forecast. It ranks tilings and is never reported.
  double estimated_cycles = 0;

  [[nodiscard]] Side inner() const { return outer == Side::Lhs ? Side::Rhs : Side::Lhs; }
};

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
std::string describe(const Task& task, const Tiling& tiling);

}  // namespace tpusim
