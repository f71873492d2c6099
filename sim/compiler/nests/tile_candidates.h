// The tile sizes that the tiler tries.
#pragma once

#include <vector>

#include "sim/compiler/nests/loop_nest.h"

namespace tpusim {

/// 1, 2, 3, 4, 6, 8, 12...
constexpr int64_t next_piece_count(int64_t count) {
  return count < 4 ? count + 1 : (count % 3 == 0 ? count / 3 * 4 : count / 2 * 3);
}

/// The multiple at which cuts along an axis fall between the layouts' tiles.
int64_t layout_grain(const LoopNest& nest, size_t axis);

/// Whether the axis runs over the features within each group of a convolution.
bool is_group_feature(const LoopNest& nest, size_t axis);

/// One way to tile the loops of one role.
struct TileCandidate {
  /// 1 on the axes of other roles.
  AxisValues tile{};
  /// Iterations in a whole tile.
  int64_t size = 1;
  int64_t tiles = 1;
  /// The number of tiles that no edge cuts short, and the mean size of the other tiles.
  int64_t whole_tiles = 1;
  int64_t edge_size = 0;
  /// The mean tile as a fraction of a whole one.
  double fill = 1;
  /// The tile takes only some of a group's features.
  bool cuts_group = false;
};

/// The sizes that the tiles of a role may have.
struct TileSizes {
  /// The side of the array that the role is mapped to, or 1.
  int64_t array_side = 1;
  /// Above 0, tiles may also be smaller than the array, in multiples of this.
  int64_t finest = 0;
  /// Above 0, the one size along an axis.
  AxisValues pinned{};
};

/// From the smallest tile to the whole, each containing the one before. The list does not depend on
/// the memories, so more VMEM only ever adds to the tilings that fit.
std::vector<TileCandidate> tile_candidates(const LoopNest& nest, Role role, TileSizes sizes);

}  // namespace tpusim
