// The parts of a block's matrices that one fold reads and writes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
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

  /// Calls `visit` with each element on the diagonals from `first` up to `end`, with its wire, and
  /// with its diagonal counted from `first`. It goes row by row, since the host's caches serve
  /// diagonals badly.
  template <typename Visit>
  void for_each_on_diagonals(int64_t first, int64_t end, Visit visit) const {
    constexpr int64_t kRowsAhead = 8;
    constexpr int64_t kLine = 16;
    const EdgeTile tile = *this;
    const auto wires_of = [&](int64_t row) {
      return std::pair(std::max<int64_t>(0, first - row), std::min(tile.wires, end - row));
    };
    const int64_t rows = std::min(length, end);
    for (int64_t row = std::max<int64_t>(0, first - wires + 1); row < rows; ++row) {
      for (auto [wire, last] = wires_of(row + kRowsAhead); row + kRowsAhead < rows && wire < last;
           wire += kLine) {
        __builtin_prefetch(&tile.values.at(row + kRowsAhead, std::min(wire + kLine, last) - 1));
      }
      for (auto [wire, last] = wires_of(row); wire < last; ++wire) {
        visit(tile.values.at(row, wire), wire, row + wire - first);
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
