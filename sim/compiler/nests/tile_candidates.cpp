#include "sim/compiler/nests/tile_candidates.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// A tile is whole in both the array and the layout, unless that would make the least one huge.
constexpr int64_t kMostGrainsInCommon = 8;

/// Sizes that cut an axis into near-equal pieces, from large to small. All are multiples of
/// `array_side`, so that the folds, and with them the sums, do not depend on the tiling.
std::vector<int64_t> axis_sizes(int64_t extent, int64_t array_side, int64_t layout,
                                int64_t finest) {
  const int64_t common = std::lcm(array_side, layout);
  const int64_t grain =
      common <= kMostGrainsInCommon * std::max(array_side, layout) ? common : array_side;
  const int64_t grains = ceil_div(extent, grain);
  std::vector<int64_t> sizes{extent};
  const auto add = [&](int64_t size) {
    if (size < sizes.back()) {
      sizes.push_back(size);
    }
  };
  for (int64_t pieces = 2; pieces < grains; pieces = next_piece_count(pieces)) {
    add(ceil_div(grains, pieces) * grain);
  }
  add(grain);
  add(array_side);
  for (int64_t size = sizes.back() / 2; finest > 0 && size > 0; size /= 2) {
    add(round_up(size, finest));
  }
  return sizes;
}

TileCandidate make_candidate(const LoopNest& nest, Role role, const AxisValues& tile) {
  TileCandidate candidate{.tile = tile};
  int64_t iterations = 1;
  for (size_t i = 0; i < nest.axes.size(); ++i) {
    if (const Axis& axis = nest.axes[i]; axis.role == role) {
      iterations *= axis.extent;
      candidate.size *= tile[i];
      candidate.tiles *= ceil_div(axis.extent, tile[i]);
      candidate.cuts_group |= tile[i] < axis.extent && is_group_feature(nest, i);
      candidate.whole_tiles *= axis.extent / tile[i];
    }
  }
  if (candidate.tiles > candidate.whole_tiles) {
    candidate.edge_size = ceil_div(iterations - candidate.whole_tiles * candidate.size,
                                   candidate.tiles - candidate.whole_tiles);
  }
  candidate.fill = real(iterations) / real(candidate.tiles) / real(candidate.size);
  return candidate;
}

using SizesLeft = std::array<std::vector<int64_t>, kMaxAxes>;

/// Taps grow first, as they reuse the same input. Positions follow, evenly, which keeps the halo
/// small. The plain axes come last, from the innermost.
std::optional<size_t> axis_to_grow(const LoopNest& nest, const AxisValues& tile,
                                   const SizesLeft& left) {
  for (const Axis::Kind kind : {Axis::Kind::Tap, Axis::Kind::Position, Axis::Kind::Plain}) {
    std::optional<size_t> chosen;
    for (size_t i = 0; i < nest.axes.size(); ++i) {
      if (nest.axes[i].kind == kind && !left[i].empty() &&
          (!chosen || kind == Axis::Kind::Plain || tile[i] <= tile[*chosen])) {
        chosen = i;
      }
    }
    if (chosen) {
      return chosen;
    }
  }
  return std::nullopt;
}

}  // namespace

int64_t layout_grain(const LoopNest& nest, size_t axis) {
  int64_t grain = 1;
  for (const Operand& operand : nest.operands.values) {
    for (const Dimension& dim : operand.dims) {
      const bool grouped = dim.kind == Dimension::Kind::Grouped;
      if (dim.axis == axis) {
        const int64_t step = grouped ? nest.axes[dim.inner].extent : 1;
        grain = std::lcm(grain, dim.tile / std::gcd(dim.tile, step));
      } else if (grouped && dim.inner == axis) {
        grain = std::lcm(grain, dim.tile);
      }
    }
  }
  return grain;
}

bool is_group_feature(const LoopNest& nest, size_t axis) {
  return std::ranges::any_of(nest.operands.values, [&](const Operand& operand) {
    return std::ranges::any_of(operand.dims, [&](const Dimension& dim) {
      return dim.kind == Dimension::Kind::Grouped && dim.inner == axis;
    });
  });
}

std::vector<TileCandidate> tile_candidates(const LoopNest& nest, Role role, TileSizes sizes) {
  AxisValues tile;
  tile.fill(1);
  SizesLeft left;
  for (size_t i = nest.axes.size(); i-- > 0;) {
    const Axis& axis = nest.axes[i];
    if (axis.role == role && axis.extent > 1) {
      const int64_t side = axis.kind == Axis::Kind::Plain ? std::exchange(sizes.array_side, 1) : 1;
      left[i] = sizes.pinned[i] > 0
                    ? std::vector{std::min(sizes.pinned[i], axis.extent)}
                    : axis_sizes(axis.extent, side, layout_grain(nest, i), sizes.finest);
      tile[i] = left[i].back();
      left[i].pop_back();
    }
  }
  std::vector<TileCandidate> candidates{make_candidate(nest, role, tile)};
  while (const std::optional<size_t> axis = axis_to_grow(nest, tile, left)) {
    tile[*axis] = left[*axis].back();
    left[*axis].pop_back();
    candidates.push_back(make_candidate(nest, role, tile));
  }
  return candidates;
}

}  // namespace tpusim
