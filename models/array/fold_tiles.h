// The parts of a block's matrices that one fold reads and writes.
#pragma once

#include <cstdint>

#include "models/array/fold_plan.h"

namespace tpusim {

/// What crosses one edge of a grid. Column j of `values` belongs to the edge's wire j, which
/// carries that column an element a cycle. Everything beyond `length` and `wires` is padding.
template <typename Element>
struct EdgeTile {
  MatrixView<Element> values;
  int64_t length = 0;
  int64_t wires = 0;
};

/// Each element enters once for each of `passes` passes, the first of which is `first_pass`.
struct OperandEdge : EdgeTile<const float> {
  bool is_lhs = false;
  int64_t first_pass = 0;
  int64_t passes = 1;
};

struct FoldTiles {
  OperandEdge west;
  OperandEdge north;
  EdgeTile<float> south;
  /// The results add to the accumulators, rather than replace them.
  bool adds = false;
};

/// Throws std::invalid_argument if the block has values that the arrays cannot multiply as asked.
void check_values(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan);

/// For a block with values.
FoldTiles fold_tiles(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan,
                     int64_t fold);

}  // namespace tpusim
