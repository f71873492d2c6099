#include "sim/compiler/tiling/core_split.h"

#include <algorithm>

#include <utility>
#include "models/base/integer.h"
#include "sim/compiler/kernels/operand_tile.h"
#include "sim/compiler/tiling/tile_candidates.h"

namespace tpusim {
namespace {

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
      task.stages[side] = whole.stages[side].share(from, to, extent);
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

/// Cores that share the heads of a group each read all of its keys.
AttentionTask cut_attention(AttentionTask task, size_t axis, int64_t from, int64_t to) {
  const bool by_groups = axis == AttentionTask::Groups;
  const int64_t whole = std::exchange(task.nest.axes[axis].extent, to - from);
  (by_groups ? task.attrs.groups : task.attrs.heads) = to - from;
  task.queries = task.queries.share(from, to, whole);
  task.terms = task.terms.share(from, to, whole);
  task.keys = by_groups ? task.keys.share(from, to, whole) : task.keys;
  return task;
}

}  // namespace

std::optional<Cut> cut_along(const LoopNest& nest, size_t axis, int64_t cores) {
  const auto [extent, role, kind] = nest.axes[axis];
  if (role == Role::K || kind == Axis::Kind::Tap || is_group_feature(nest, axis) ||
      nest.unsplit[axis]) {
    return std::nullopt;
  }
  const int64_t size = round_up(ceil_div(extent, cores), layout_grain(nest, axis));
  return Cut{ceil_div(extent, size), axis, size};
}

std::vector<Cut> possible_cuts(const Task& task, int64_t cores) {
  std::vector<Cut> cuts{{}};
  for (int64_t count = 1; count < cores;) {
    count = std::min(cores, next_piece_count(count));
    if (const LoopNest* nest = nest_of(task)) {
      add_nest_cuts(*nest, count, cuts);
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
    return stage->share(index, index + 1, cut.parts);
  }
  const int64_t from = index * cut.size;
  const int64_t to = std::min(nest_of(task)->axes[cut.axis].extent, from + cut.size);
  if (const auto* attention = std::get_if<AttentionTask>(&task)) {
    return cut_attention(*attention, cut.axis, from, to);
  }
  return cut_nest(std::get<MatrixTask>(task), cut.axis, from, to);
}

}  // namespace tpusim
