// The part of a tensor that a tile of the loop nest touches.
#pragma once

#include <vector>
#include "sim/compiler/nests/loop_nest.h"

namespace tpusim {

/// A box of loop iterations.
struct Box {
  AxisValues start{};
  AxisValues size{};
};

/// The tile's addresses, from the tensor's start. Windows of neighbouring tiles overlap; with
/// `only_new`, the tile leaves out what the tiles before it have brought. Either way the tiles
/// together cover the whole tensor, and a window's padding is not part of it.
AccessPattern tile_pattern(const LoopNest& nest, Side side, const Box& box, bool only_new);

/// The largest pattern that any tile of this size has.
AccessPattern largest_tile_pattern(const LoopNest& nest, Side side, const AxisValues& size);

/// The half-open range of tile indices along an axis whose windows lie wholly within the input and
/// touch no padding.
std::pair<int64_t, int64_t> tiles_clear_of_padding(const LoopNest& nest, size_t axis, int64_t size);

struct EqualTiles {
  Bytes bytes;
  int64_t count = 0;
};

/// What tile_pattern() moves for each of the tensor's tiles, without visiting them all.
std::vector<EqualTiles> all_tiles(const LoopNest& nest, Side side, const AxisValues& size,
                                  bool only_new);

/// Whether tiles of this size share elements, as the windows of neighbouring ones may.
bool tiles_overlap(const LoopNest& nest, Side side, const AxisValues& size);

/// Whether several tiles of this size share one layout tile. The first of them then moves the whole
/// layout tile.
bool splits_layout_tiles(const LoopNest& nest, Side side, const AxisValues& size);

/// Keeps only these iterations of one loop, and returns where each tensor's part starts.
PerSide<uint64_t> narrow_nest(LoopNest& nest, size_t axis, int64_t from, int64_t to);

}  // namespace tpusim
