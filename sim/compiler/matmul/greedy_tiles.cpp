#include "sim/compiler/matmul/greedy_tiles.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "sim/compiler/nests/operand_tile.h"

namespace tpusim {
namespace {

bool two_tiles_fit(const FusedMatmul& matmul, const VmemSpec& vmem, const Room& room,
                   const AxisValues& tile) {
  const LoopNest& nest = matmul.nest;
  int64_t tiles = 1;
  for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
    tiles *= nest.axes[axis].role == Role::K ? 1 : ceil_div(nest.axes[axis].extent, tile[axis]);
  }
  Room need = vmem.room_for(Payload::Activations, matmul.stages[Side::Out].buffer_bytes(1, tiles));
  for (const Side side : kSides) {
    const Bytes bytes = largest_tile_pattern(nest, side, tile).bytes();
    const Bytes sums(elements_in(bytes, nest.operands[side].element_bits) * nest.sum_bytes);
    need += vmem.room_for(matmul.buffer(side), side == Side::Out ? sums : bytes);
  }
  return (need * 2).fits_in(room);
}

}  // namespace

AxisValues greedy_tiles(const FusedMatmul& matmul, const ChipSpec& chip, const Room& room) {
  const std::vector<Axis>& axes = matmul.nest.axes;
  // A loop over features, or over a plain matmul's rows, changes by whole sides of the array.
  const bool has_windows = std::ranges::count(axes, Axis::Kind::Position, &Axis::kind) > 0;
  const auto grain = [&](size_t axis) {
    const bool is_on_array = axes[axis].role == Role::K || axes[axis].role == Role::N ||
                             (axes[axis].role == Role::M && !has_windows);
    const int64_t side = axes[axis].role == Role::K ? chip.mxu.rows : chip.mxu.cols;
    return axes[axis].kind == Axis::Kind::Plain && is_on_array ? side : 1;
  };
  // Far above the sizes that fit, a step of one grain would only take longer to get there.
  const auto step = [&](size_t axis, int64_t size) {
    constexpr int64_t kFineSteps = 64;
    return round_up(ceil_div(size, kFineSteps), grain(axis));
  };
  const auto fits = [&](const AxisValues& tile) {
    return two_tiles_fit(matmul, chip.vmem, room, tile);
  };
  AxisValues tile = matmul.nest.extents();
  while (!fits(tile)) {
    std::optional<size_t> longest;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (tile[axis] > grain(axis) && (!longest || tile[axis] > tile[*longest])) {
        longest = axis;
      }
    }
    if (!longest) {
      return tile;
    }
    tile[*longest] = round_up(tile[*longest] - step(*longest, tile[*longest]), grain(*longest));
  }
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      AxisValues longer = tile;
      longer[axis] = std::min(axes[axis].extent, tile[axis] + step(axis, tile[axis]));
      if (longer != tile && fits(longer)) {
        tile = longer;
        has_grown = true;
      }
    }
  }
  // Gemmini starts on a tile's first rows while the rest arrive, so a short last tile of k costs it
  // nothing. Here a block waits for its whole tile, and equal tiles have the same effect.
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (const int64_t extent = axes[axis].extent; axes[axis].role == Role::K) {
      tile[axis] =
          std::min(extent, round_up(ceil_div(extent, ceil_div(extent, tile[axis])), grain(axis)));
    }
  }
  return tile;
}

}  // namespace tpusim
