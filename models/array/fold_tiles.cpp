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

/// `matrix` has a row for each iteration of `row_loop`, which is the loop of either range.
template <typename Element>
EdgeTile<Element> cut(MatrixView<Element> matrix, Loop row_loop, Range along, Range across) {
  if (along.size <= 0 || across.size <= 0) {
    return {};
  }
  const MatrixView<Element> oriented = along.loop == row_loop ? matrix : matrix.transposed();
  return {oriented.from(along.begin, across.begin), along.size, across.size};
}

EdgeTile<const float> cut_operand(const BlockValues& values, Range along, Range across) {
  return along.loop == Loop::M || across.loop == Loop::M ? cut(values.lhs, Loop::M, along, across)
                                                         : cut(values.rhs, Loop::K, along, across);
}

}  // namespace

void check_values(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan) {
  if (!block.values.present()) {
    return;
  }
  if (block.groups != 1 || block.taps != 1 || block.type != DataType::BFloat16) {
    throw std::invalid_argument("a block with values must be bfloat16, of one group and one tap");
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
  const Range rows = piece(mapping.rows, fold % plan.row_folds, mxu.rows);
  const Range cols = piece(mapping.cols, fold / plan.row_folds % plan.col_folds, mxu.cols);
  const Range time = piece(mapping.time, fold / plan.row_folds / plan.col_folds, plan.steps);
  const Range summed = mapping.sums_stay() ? time : rows;
  const Range kept = mapping.sums_stay() ? rows : time;

  FoldTiles tiles;
  tiles.west = cut_operand(block.values, time, rows);
  tiles.north = cut_operand(block.values, summed, cols);
  if (block.last || !mapping.sums_stay()) {
    tiles.south = cut(block.values.sums, Loop::M, kept, cols);
  }
  tiles.adds = !mapping.sums_stay() && (block.accumulate || summed.begin > 0);
  return tiles;
}

}  // namespace tpusim
