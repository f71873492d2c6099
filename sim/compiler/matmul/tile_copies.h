// The copies of an operand's tiles, as a few cases within which addresses are affine.
#pragma once

#include <functional>

#include "sim/compiler/matmul/fused_matmul.h"
#include "sim/compiler/nests/operand_tile.h"
#include "sim/compiler/tasks/kernel_builder.h"
#include "sim/compiler/tasks/tiling.h"

namespace tpusim {

/// The loop over the tiles of one axis.
struct TileLoop {
  size_t axis = 0;
  int64_t size = 1;
  int64_t tiles = 1;
  /// Where a tile's edges fall inside the layout's tiles, the copies repeat only every `period`
  /// tiles. The loop then runs as two nested loops: `index` is `round` x `period` + `phase`.
  int64_t period = 1;
  Affine index;
  Affine round;
  Affine phase;
};

/// The loops that have more than one tile, outermost first. The caller sets their counters.
std::vector<TileLoop> tile_loops(const FusedMatmul& matmul, const Tiling& tiling);

/// Receives a tile's pattern, and where it starts in its tensor.
using TileCopy = std::function<void(const AccessPattern& pattern, const Affine& offset)>;

/// The bytes of an input that earlier layers prefetch, as an equal share of every tile.
struct PrefetchedInput {
  Bytes bytes;
  /// The present tile's copy leaves its share out, as it does on the first pass over the input.
  bool is_left_out = false;
};

/// Calls `copy` under a guard for each case of the operand's present tile. Returns whether every
/// tile has something to copy.
bool for_each_tile_case(const FusedMatmul& matmul, const Tiling& tiling,
                        const std::vector<TileLoop>& loops, Side side, PrefetchedInput prefetched,
                        KernelBuilder& builder, const TileCopy& copy);

/// The sum of the tiles' shares of `prefetched`. Each share is whole bursts, so the sum may be
/// less.
Bytes sum_of_tile_shares(const FusedMatmul& matmul, const Tiling& tiling, Side side,
                         Bytes prefetched);

}  // namespace tpusim
