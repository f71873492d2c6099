#include "sim/compiler/kernels/grouped.h"

#include <algorithm>
#include <numeric>
#include "sim/compiler/kernels/operand_tile.h"

namespace tpusim {

std::vector<Visit> plan_visits(const std::vector<int64_t>& expert_rows, int64_t tile_rows) {
  // Bounds the host's memory. If there would be more than kMostTiles tiles, each is made longer.
  constexpr int64_t kMostTiles = 4096;
  const int64_t tile =
      tile_rows * ceil_div(std::accumulate(expert_rows.begin(), expert_rows.end(), int64_t{0}),
                           std::max<int64_t>(1, tile_rows) * kMostTiles);
  std::vector<Visit> visits;
  int64_t row = 0;
  for (int64_t expert = 0; expert < std::ssize(expert_rows); ++expert) {
    for (const int64_t end = row + expert_rows[expert]; row < end; row += visits.back().rows) {
      visits.push_back(
          {expert, row, (tile > 0 ? std::min(end, round_up(row + 1, tile)) : end) - row});
    }
  }
  return visits;
}

MatrixTask visit_task(const MatrixTask& grouped, const Visit& visit) {
  const LoopNest& nest = grouped.nest;
  MatrixTask task{nest, grouped.tensors};
  narrow_nest(task.nest, nest.expert_axis, 0, 1);
  narrow_nest(task.nest, nest.row_axis, 0, visit.rows);
  for (const Side side : kSides) {
    const bool by_expert =
        std::ranges::count(nest.operands[side].dims, nest.expert_axis, &Dimension::axis) > 0;
    const int64_t from = by_expert ? visit.expert : visit.first_row;
    const int64_t to = from + (by_expert ? 1 : visit.rows);
    const int64_t whole = nest.axes[by_expert ? nest.expert_axis : nest.row_axis].extent;
    task.tensors[side].address = grouped.tensors[side].piece(from, to, whole).address;
    task.stages[side] = grouped.stages[side].share(from, to, whole);
  }
  return task;
}

const Visit& longest_visit(const MatrixTask& grouped) {
  return *std::ranges::max_element(grouped.visits, {}, &Visit::rows);
}

Tiling visit_tiling(const MatrixTask& grouped, Tiling tiling, const Visit& visit) {
  const LoopNest& nest = grouped.nest;
  int64_t& rows = tiling.tile[nest.row_axis];
  rows = std::min(rows, visit.rows);
  tiling.steps = ceil_div(visit.rows, rows);
  for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
    tiling.steps *= nest.unsplit[axis] ? 1 : ceil_div(nest.axes[axis].extent, tiling.tile[axis]);
  }
  return tiling;
}

}  // namespace tpusim
