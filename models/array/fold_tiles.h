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

/// The part of a matrix that crosses one edge of a grid. Wire j of the edge carries column j of
/// `values`, one element a cycle. Everything beyond `length` and `wires` is padding.
template <typename Element>
struct EdgeTile {
  MatrixView<Element> values;
  int64_t length = 0;
  int64_t wires = 0;

  /// An edge reads its tile along a diagonal, which the host's hardware prefetcher cannot follow.
  /// This prefetches the cache lines that are needed shortly after the diagonal that starts at
  /// element `first` of wire 0. It must be inlined, or GCC finds it free of side effects and drops
  /// the call.
  [[gnu::always_inline]] void prefetch(int64_t first) const {
    constexpr int64_t kLine = 16;
    const int64_t ahead = first + kLine;
    // A cache line holds either adjacent wires, or consecutive elements of one wire. In the second
    // case each call prefetches for a different set of wires.
    const int64_t first_wire = values.col_stride == 1 ? kLine - 1 : ahead & (kLine - 1);
    for (int64_t wire = first_wire; wire < std::min(wires, ahead + 1); wire += kLine) {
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
  int64_t hold = 1;  ///< Cycles that each step takes
  DataType type = DataType::BFloat16;
  bool accumulate = false;
  bool opens_block = false;
  bool closes_block = false;
  /// The tiles of each array that has a fold, from array 0. The remaining arrays are fed zeros, as
  /// are all arrays if the block has no values.
  std::vector<FoldTiles> folds;
  /// Only where zeros are skipped: the tiles of each operand plane after the first, and the values
  /// of all planes.
  std::vector<std::vector<FoldTiles>> later_planes;
  std::shared_ptr<const OperandPlanes> planes;

  [[nodiscard]] int64_t stream_cycles() const { return steps * hold; }
};

/// Throws std::invalid_argument if the block has values that the arrays cannot multiply as asked.
void check_values(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan);

/// The tiles of one fold. The block must have values.
FoldTiles fold_tiles(const MxuSpec& mxu, const MatrixBlock& block, const FoldPlan& plan,
                     int64_t fold);

}  // namespace tpusim
