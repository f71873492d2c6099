// From what the chip did to the figures that people read.
#pragma once

#include "sim/compiler/layer.h"
#include "sim/engine/result.h"

namespace tpusim {

/// The useful work of one layer or more.
struct Work {
  int64_t macs = 0;
  /// The cycles that the MACs done on the arrays would take at the arrays' peak rate.
  double peak_cycles = 0;

  /// Throws std::overflow_error rather than wrap.
  void add(const Layer& layer, const ChipSpec& chip);
};

double peak_macs_per_cycle(const ChipSpec& chip);

Cost make_cost(const Activity& activity, const Work& work, const ChipSpec& chip);

}  // namespace tpusim
