// How a block is cut into folds. A fold is one pass of one array; a wave is the folds that a
// core's arrays run side by side.
#pragma once

#include <cstdint>

#include "models/array/matrix_block.h"
#include "models/array/mxu_spec.h"

namespace tpusim {

enum class Loop : uint8_t { M, N, K };

/// A dataflow says which loop goes to the array's rows, to its columns and to time.
struct LoopMapping {
  Loop rows;
  Loop cols;
  Loop time;

  /// Whether the sums stay in the PEs, rather than one of the operands.
  [[nodiscard]] constexpr bool sums_stay() const { return time == Loop::K; }
};

constexpr LoopMapping loop_mapping(Dataflow dataflow) {
  constexpr EnumArray<Dataflow, LoopMapping, 3> kMappings{{{
      {Loop::K, Loop::N, Loop::M},
      {Loop::M, Loop::N, Loop::K},
      {Loop::K, Loop::M, Loop::N},
  }}};
  return kMappings[dataflow];
}

/// Folds go to the arrays in order, with k innermost and ascending. The accumulators add the
/// results of one wave in the order of the arrays, so sums do not depend on `mxu.count`. The bf16
/// passes of an fp32 product are consecutive folds; under output-stationary they are consecutive
/// steps for each k.
struct FoldPlan {
  int64_t row_folds = 1;
  int64_t col_folds = 1;
  /// The number of adjacent folds that hold the same stationary operand and divide the streamed
  /// rows among them.
  int64_t sharers = 1;
  /// groups x slices x row_folds x col_folds x sharers, x passes unless sums stay
  int64_t folds = 1;
  int64_t arrays = 1;  ///< Folds in a full wave: `mxu.count` x the lanes of a PE for the type
  int64_t waves = 1;
  int64_t steps = 1;  ///< Operand vectors that stream through in each wave
  int64_t hold = 1;   ///< Cycles that a multiplier spends on each step
  /// The cycles from a wave's start in which the feeder takes its operands, at an even rate.
  int64_t feed_cycles = 1;

  [[nodiscard]] int64_t stream_cycles() const { return steps * hold; }
};

/// Throws std::invalid_argument if the block's type is not native.
FoldPlan plan_folds(const MxuSpec& mxu, const MatrixBlock& block);

/// The largest number of arrays that any data type uses. The multiplier lanes of a PE work in
/// lockstep, so each lane is modelled as an array of its own.
int64_t most_arrays(const MxuSpec& mxu);

}  // namespace tpusim
