#include "sim/compiler/tiling/core_split.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/compiler/kernels/operand_tile.h"
#include "sim/compiler/tiling/tile_candidates.h"

namespace tpusim {
namespace {

Stage share_of(const Stage& stage, int64_t from, int64_t to, int64_t whole) {
  Stage part{.work = stage.work.share(to - from, whole)};
  for (const auto member : {&Stage::reads, &Stage::writes}) {
    for (const Stream& stream : stage.*member) {
      if (const AccessPattern piece = stream.piece(from, to, whole); piece.run > Bytes(0)) {
        Stream& share = (part.*member).emplace_back(stream);
        share.address = piece.address;
        share.bytes = piece.run;
      }
    }
  }
  return part;
}

bool indexes(Role role, Side side) {
  return role == Role::Group || side == Side::Out || role == own_role(side);
}

void add_nest_cuts(const LoopNest& nest, int64_t cores, std::vector<Cut>& cuts) {
  for (size_t i = 0; i < nest.axes.size(); ++i) {
    const Cut cut = cut_along(nest, i, cores).value_or(Cut());
    if (cut.parts > 1 && std::ranges::count(cuts, cut) == 0) {
      cuts.push_back(cut);
    }
  }
}

MatrixTask cut_nest(const MatrixTask& whole, size_t axis, int64_t from, int64_t to) {
  const auto [extent, role, kind] = whole.nest.axes[axis];
  MatrixTask task = whole;
  const PerSide<uint64_t> offsets = narrow_nest(task.nest, axis, from, to);
  for (const Side side : kSides) {
    task.tensors[side].address += offsets[side];
    if (indexes(role, side)) {
      task.stages[side] = share_of(whole.stages[side], from, to, extent);
    }
  }
  if (whole.values.present()) {
    const auto [row, col] = role == Role::M ? std::pair<int64_t, int64_t>(from, 0)
                                            : std::pair<int64_t, int64_t>(0, from);
    task.values = {whole.values.lhs.from(row, 0), whole.values.rhs.from(0, col),
                   whole.values.sums.from(row, col)};
  }
  return task;
}

}  // namespace

std::optional<Cut> cut_along(const LoopNest& nest, size_t axis, int64_t cores) {
  const auto [extent, role, kind] = nest.axes[axis];
  if (role == Role::K || kind == Axis::Kind::Tap || is_group_feature(nest, axis)) {
    return std::nullopt;
  }
  const int64_t size = round_up(ceil_div(extent, cores), layout_grain(nest, axis));
  return Cut{ceil_div(extent, size), axis, size};
}

std::vector<Cut> possible_cuts(const Task& task, int64_t cores) {
  std::vector<Cut> cuts{{}};
  for (int64_t count = 1; count < cores;) {
    count = std::min(cores, next_piece_count(count));
    if (const auto* matrix = std::get_if<MatrixTask>(&task)) {
      add_nest_cuts(matrix->nest, count, cuts);
    } else if (std::holds_alternative<Stage>(task)) {
      cuts.push_back({.parts = count});
    }
  }
  std::ranges::reverse(cuts);
  return cuts;
}

Task part_of(const Task& task, const Cut& cut, int64_t index) {
  if (cut.parts == 1) {
    return task;
  }
  if (const auto* stage = std::get_if<Stage>(&task)) {
    return share_of(*stage, index, index + 1, cut.parts);
  }
  const auto& matrix = std::get<MatrixTask>(task);
  return cut_nest(matrix, cut.axis, index * cut.size,
                  std::min(matrix.nest.axes[cut.axis].extent, (index + 1) * cut.size));
}

}  // namespace tpusim
