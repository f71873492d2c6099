#include "models/memory/dram/command_model.h"

#include <algorithm>
#include <utility>

#include "models/kernel/kernel.h"

namespace tpusim {

CommandModel::CommandModel(const sc_core::sc_module_name& name, const HbmSpec& spec)
    : sc_module(name), spec_(spec), port_(spec) {
  SC_METHOD(advance);
  sensitive << arrivals_.event() << endings_.event() << may_end_;
  dont_initialize();
}

void CommandModel::submit(Access access, const sc_core::sc_time& delay) {
  arrivals_.add(time_now() + from_sc_time(delay), std::move(access));
}

DramCounts CommandModel::counts() const {
  const DramStatistics statistics = port_.statistics();
  return {.bursts = statistics.bursts(), .activates = statistics.activates};
}

void CommandModel::advance() {
  Kernel::guarded([this] {
    const Picoseconds now = time_now();
    arrivals_.take_due([this](const Access& access) { admit(access); });
    std::optional<int64_t> next = port_.run_until(spec_.clocks(now));
    while (next && time_of(*next) == now) {
      next = port_.run_until(*next);
    }
    may_end_.cancel();
    if (next) {
      may_end_.notify(to_sc_time(time_of(*next) - now));
    }
    endings_.take_due([](const std::function<void()>& done) { done(); });
  });
}

void CommandModel::admit(const Access& access) {
  const int64_t accepted =
      port_.submit(access.pattern, access.write, spec_.clocks(time_now()),
                   [this, done = access.done](int64_t end) { endings_.add(time_of(end), done); });
  if (access.accepted) {
    access.accepted(to_sc_time(time_of(accepted) - time_now()),
                    time_of(port_.expected_end_of_latest()));
  }
}

/// Rounds down, so that a clock's time converts back to the same clock, but never into the past.
Picoseconds CommandModel::time_of(int64_t clock) const {
  const double time = static_cast<double>(clock) * spec_.clock_picoseconds();
  return std::max(time_now(), Picoseconds(static_cast<int64_t>(time)));
}

}  // namespace tpusim
