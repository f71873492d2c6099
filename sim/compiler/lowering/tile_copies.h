// The copies of an operand's tiles, as a few cases within which addresses are affine.
#pragma once

#include <functional>

#include "sim/compiler/kernels/layer.h"
#include "sim/compiler/kernels/operand_tile.h"
#include "sim/compiler/lowering/kernel_builder.h"

namespace tpusim {

/// The loop over the tiles of one axis.
struct TileLoop {
  size_t axis = 0;
  int64_t size = 1;
  int64_t tiles = 1;
  /// Tiles that cut those of a layout are alike only every so many. The loop then runs as two:
  /// `index` is `round` x `period` + `phase`.
  int64_t period = 1;
  Affine index;
  Affine round;
  Affine phase;
};

/// Those of more than one tile, from the outermost, and with their counters still to be set.
std::vector<TileLoop> tile_loops(const MatrixTask& task, const Tiling& tiling);

/// Receives a tile's pattern, and where it starts in its tensor.
using TileCopy = std::function<void(const AccessPattern& pattern, const Affine& offset)>;

/// Calls `copy` under a guard for each case of the operand's present tile. With `less_prefetched`,
/// a tile leaves out the share that earlier layers have brought.
/// Returns whether every tile has something to copy.
bool for_each_tile_case(const MatrixTask& task, const Tiling& tiling,
                        const std::vector<TileLoop>& loops, Side side, bool less_prefetched,
                        KernelBuilder& builder, const TileCopy& copy);

/// The sum of those shares. Each is whole bursts, so the sum may fall short of `task.prefetched`.
Bytes prefetched_in_tiles(const MatrixTask& task, const Tiling& tiling, Side side);

}  // namespace tpusim
