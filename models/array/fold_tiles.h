// The parts of a block's matrices that one fold reads and writes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <memory>
#include "models/array/fold_plan.h"
#include "models/array/operand_planes.h"
#include "models/base/units.h"

namespace tpusim {

/// What crosses one edge of a grid. Column j of `values` belongs to the edge's wire j, which
/// carries that column an element a cycle. Everything beyond `length` and `wires` is padding.
template <typename Element>
struct EdgeTile {
  MatrixView<Element> values;
  int64_t length = 0;
  int64_t wires = 0;

  /// An edge carries a diagonal, which the host's prefetcher cannot follow. This asks for the cache
  /// lines that are needed a little after the one that starts with element `first` of wire 0.
  /// Unless it is inlined first, GCC takes it for a function without effects and drops the call.
  [[gnu::always_inline]] void prefetch(int64_t first) const {
    constexpr int64_t kLine = 16;
    const int64_t ahead = first + kLine;
    // A line holds neighbouring wires, or else the next elements of one, and then they take turns.
    const int64_t turn = values.col_stride == 1 ? kLine - 1 : ahead & (kLine - 1);
    for (int64_t wire = turn; wire < std::min(wires, ahead + 1); wire += kLine) {
      if (ahead - wire < length) {
        __builtin_prefetch(&values.at(ahead - wire, wire));
      }
    }
  }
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

/// The folds that a core's arrays are running side by side.
struct Wave {
  Cycles start;
  int64_t steps = 0;
  int64_t hold = 1;  ///< Cycles a step
  DataType type = DataType::BFloat16;
  bool accumulate = false;
  bool opens_block = false;
  bool closes_block = false;
  /// One for each of the first arrays. The others, and all in a block without values, get zeros.
  std::vector<FoldTiles> folds;
  /// Where zeros are skipped: the same for each plane after the first, and the values of them all.
  std::vector<std::vector<FoldTiles>> later_planes;
  std::shared_ptr<const OperandPlanes> planes;

  [[nodiscard]] int64_t stream_cycles() const { return steps * hold; }
};

/// Throws std::invalid_argument if the block has values that the arrays cannot multiply as asked.
void check_values(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan);

/// For a block with values.
FoldTiles fold_tiles(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan,
                     int64_t fold);

}  // namespace tpusim
