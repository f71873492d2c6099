#include "models/array/fold_tiles.h"

#include <algorithm>
#include <stdexcept>

namespace tpusim {
namespace {

/// The iterations of one loop that a fold covers.
struct Range {
  Loop loop;
  int64_t begin;
  int64_t size;
};

/// Cuts an edge's tile out of `matrix`, whose rows are the iterations of `row_loop`. `row_loop` is
/// the loop of either `along` or `across`.
template <typename Element>
EdgeTile<Element> cut(MatrixView<Element> matrix, Loop row_loop, Range along, Range across) {
  if (along.size <= 0 || across.size <= 0) {
    return {};
  }
  const MatrixView<Element> oriented = along.loop == row_loop ? matrix : matrix.transposed();
  return {oriented.from(along.begin, across.begin), along.size, across.size};
}

OperandEdge cut_operand(const BlockValues& values, Range along, Range across) {
  const bool is_lhs = along.loop == Loop::M || across.loop == Loop::M;
  return {
      is_lhs ? cut(values.lhs, Loop::M, along, across) : cut(values.rhs, Loop::K, along, across),
      is_lhs != values.is_swapped};
}

}  // namespace

void check_values(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan) {
  if (!block.values.present()) {
    return;
  }
  if (block.groups != 1 || block.taps != 1) {
    throw std::invalid_argument("a block with values must be of one group and one tap");
  }
  if (block.passes != 1 &&
      (block.type != DataType::BFloat16 || (block.passes != 3 && block.passes != 6))) {
    throw std::invalid_argument("a block must take 1 pass, or 3 or 6 of bfloat16");
  }
  if (block.skipped.is_sparse() && block.skipped.group != mxu.planes) {
    throw std::invalid_argument("a sparse block needs a plane for each place in a group");
  }
  const bool sums_carry_over = block.accumulate || !block.last;
  if (loop_mapping(mxu.dataflow).sums_stay() &&
      (block.slices != 1 || (sums_carry_over && plan.waves != 1))) {
    throw std::invalid_argument(
        "an output-stationary block must be one slice, and one wave if its sums carry over");
  }
}

FoldTiles fold_tiles(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan,
                     int64_t fold) {
  const EnumArray<Loop, int64_t, 3> extent{{block.m, block.n, block.k}};
  const auto piece = [&](Loop loop, int64_t index, int64_t size) {
    return Range{loop, index * size, std::min(size, extent[loop] - index * size)};
  };
  const LoopMapping mapping = loop_mapping(mxu.dataflow);
  const int64_t step_passes = mapping.sums_stay() ? block.passes : 1;
  const int64_t fold_passes = block.passes / step_passes;
  const int64_t pass = fold / plan.sharers % fold_passes;
  const int64_t tile = fold / plan.sharers / fold_passes;
  const int64_t slice = tile / plan.row_folds / plan.col_folds;
  const Range rows = piece(mapping.rows, tile % plan.row_folds, mxu.rows);
  const Range cols = piece(mapping.cols, tile / plan.row_folds % plan.col_folds, mxu.cols);
  const Range time =
      piece(mapping.time, slice * plan.sharers + fold % plan.sharers, plan.steps / step_passes);
  const Range summed = mapping.sums_stay() ? time : rows;
  const Range kept = mapping.sums_stay() ? rows : time;

  FoldTiles tiles;
  tiles.west = cut_operand(block.values, time, rows);
  tiles.north = cut_operand(block.values, summed, cols);
  tiles.west.first_pass = tiles.north.first_pass = pass;
  tiles.west.passes = tiles.north.passes = step_passes;
  if (block.last || !mapping.sums_stay()) {
    tiles.south = cut(block.values.sums, Loop::M, kept, cols);
  }
  tiles.adds = !mapping.sums_stay() && (block.accumulate || summed.begin > 0 || pass > 0);
  return tiles;
}

}  // namespace tpusim
