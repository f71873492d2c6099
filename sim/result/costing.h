// From what the chip did to the figures that people read.
#pragma once

#include <optional>
#include <span>
#include <utility>

#include "models/array/matrix_block.h"
#include "sim/result/result.h"

namespace tpusim {

/// The useful work of one layer or more.
struct Work {
  Work() = default;
  /// `block` is one of those in which the arrays do the MACs, if they do.
  Work(int64_t useful_macs, double recomputed_macs, const std::optional<MatrixBlock>& block,
       const ChipSpec& chip);

  int64_t macs = 0;
  /// The useful MACs that the arrays do, and the cycles that they would take at the arrays' peak
  /// rate: in one pass, and in as many as they are given.
  int64_t array_macs = 0;
  double peak_cycles = 0;
  double pass_cycles = 0;
  /// The cycles that the recomputed MACs would take at the peak rate.
  double recomputation_cycles = 0;
  /// The pattern in which the arrays skip one layer's zeros. A sum of layers has none.
  Sparsity skipped;

  /// Throws std::overflow_error rather than wrap.
  Work& operator+=(const Work& other);
  /// For the types that this work multiplies.
  [[nodiscard]] double peak_flops_per_second(const ChipSpec& chip) const;
};

Cost make_cost(const Activity& activity, const Account& account, const Work& work,
               const ChipConfig& chip, const Die& die);

/// The cost of runs on one chip that follow each other, each so many times. The bound is the one
/// whose runs would save most. Throws std::overflow_error rather than wrap.
Cost sum_costs(std::span<const std::pair<Cost, int64_t>> runs);

}  // namespace tpusim
