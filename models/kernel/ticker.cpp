#include "models/kernel/ticker.h"

#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

Ticker::Ticker(const sc_core::sc_module_name& name, Clock clock) : sc_module(name), clock_(clock) {
  SC_METHOD(tick);
  sensitive << due_;
  dont_initialize();
}

void Ticker::wake() {
  if (!is_running_) {
    await(cycle_now(clock_));
  }
}

void Ticker::tick() {
  Kernel::guarded([this] {
    bool is_needed = false;
    for (const std::vector<Step>& phase : steps_.values) {
      for (const Step& step : phase) {
        is_needed |= step(cycle_);
      }
    }
    is_running_ = false;
    if (is_needed) {
      await(cycle_ + Cycles(1));
    }
  });
}

void Ticker::await(Cycles cycle) {
  is_running_ = true;
  cycle_ = cycle;
  const Picoseconds edge = clock_.edge(cycle);
  const Picoseconds quarter((clock_.edge(cycle + Cycles(1)) - edge).count() / 4);
  due_.notify(to_sc_time(edge + quarter - time_now()));
}

}  // namespace tpusim
