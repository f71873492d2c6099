// The closed form of a wave's timing, which the `timed` model and the tiler use. The PE grids
// never do: they find the same cycles by clocking.
//
//   without overlap   | load | stream | flush | load | stream | flush |
//
//   with overlap      | load | stream | flush |
//                            | load   | stream | flush |
//                            <-period->
#pragma once

#include <algorithm>

#include "models/array/fold_plan.h"
#include "models/base/units.h"

namespace tpusim {

struct WaveTiming {
  Cycles load;    ///< From the start of a wave until its first operands enter
  Cycles stream;  ///< Operands are entering
  Cycles flush;   ///< From the last operands until the last sum has left
  Cycles period;  ///< From one wave's first operands to the next's

  /// The time of a block of `waves` waves on idle arrays.
  [[nodiscard]] Cycles alone(int64_t waves) const {
    return load + period * (waves - 1) + stream + flush;
  }
};

/// `stalls` are the cycles for which each wave stands still, waiting for its operands.
inline WaveTiming wave_timing(const MxuSpec& mxu, const FoldPlan& plan, Cycles stalls = {}) {
  const bool sums_stay = loop_mapping(mxu.dataflow).sums_stay();
  const Cycles skew{mxu.skew()};
  WaveTiming timing;
  timing.load = Cycles(sums_stay ? 0 : mxu.bus_cycles());
  timing.stream = Cycles(plan.stream_cycles());
  timing.flush = stalls + skew + Cycles(sums_stay ? 1 : 0);
  // A column bus loads one stationary operand, or drains one finished sum, in each cycle.
  timing.period = stalls + (mxu.overlap ? std::max(timing.stream, Cycles(mxu.bus_cycles()))
                                        : timing.load + timing.stream + skew);
  return timing;
}

}  // namespace tpusim
