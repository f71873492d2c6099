#include "models/array/timed_arrays.h"

#include <algorithm>
#include <utility>

#include "models/array/wave_timing.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

TimedArrays::TimedArrays(const sc_core::sc_module_name& name, const MxuSpec& mxu, Clock clock,
                         Finished finished)
    : sc_module(name),
      mxu_(mxu),
      clock_(clock),
      finishes_("finishes", clock, std::move(finished)) {}

void TimedArrays::submit(const MatrixBlock& block, const Feed& feed) {
  const FoldPlan plan = plan_folds(mxu_, block);
  const WaveTiming timing = wave_timing(mxu_, plan);
  // The column buses are busy before the stream, loading operands, or under output-stationary after
  // it, draining sums. So a short output-stationary wave waits longer behind a long wave than
  // behind another short one.
  const Cycles until_buses = loop_mapping(mxu_.dataflow).sums_stay() ? timing.stream : Cycles(0);
  const Cycles start = std::max({cycle_now(clock_), feeder_free_, buses_free_ - until_buses});
  if (feed.stalls > Cycles(0)) {
    // A stall also holds up the earlier blocks that are still draining.
    finishes_.postpone([&](Cycles end) {
      const int64_t shared = std::max<int64_t>(0, (end - start).count());
      const int64_t period = timing.period.count();
      const int64_t all = plan.waves * plan.feed_cycles;
      const int64_t fed =
          shared / period * plan.feed_cycles + std::min(shared % period, plan.feed_cycles);
      return feed.stalls_within(std::min(fed, all), all);
    });
  }
  const Cycles last_wave =
      start + Cycles(checked_mul(timing.period.count(), plan.waves - 1)) + feed.stalls;

  feeder_free_ = last_wave + (mxu_.overlap ? Cycles(plan.feed_cycles) : timing.period);
  buses_free_ = last_wave + until_buses + Cycles(mxu_.bus_cycles());
  finishes_.push(last_wave + timing.alone(1),
                 {.begin = start - stalled_ + timing.load,
                  .length = timing.stream,
                  .period = plan.waves > 1 ? timing.period : timing.stream,
                  .count = plan.waves});
  stalled_ += feed.stalls;
}

}  // namespace tpusim
