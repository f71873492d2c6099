#include "models/array/finish_queue.h"

#include <utility>

#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

FinishQueue::FinishQueue(const sc_core::sc_module_name& name, Clock clock,
                         ArrayModel::Finished finished)
    : sc_module(name), clock_(clock), finished_(std::move(finished)) {
  SC_METHOD(report);
  sensitive << due_;
  dont_initialize();
}

void FinishQueue::push(Cycles end, const PeriodicInterval& streaming) {
  entries_.push_back({end, streaming});
  if (entries_.size() == 1) {
    await_oldest();
  }
}

void FinishQueue::postpone(const std::function<Cycles(Cycles)>& delay_of) {
  if (entries_.empty()) {
    return;
  }
  const Cycles oldest = entries_.front().end;
  for (Entry& entry : entries_) {
    entry.end += delay_of(entry.end);
  }
  if (entries_.front().end != oldest) {
    due_.cancel();
    await_oldest();
  }
}

void FinishQueue::report() {
  Kernel::guarded([this] {
    const PeriodicInterval streaming = entries_.front().streaming;
    entries_.pop_front();
    if (!entries_.empty()) {
      await_oldest();
    }
    finished_(streaming);
  });
}

void FinishQueue::await_oldest() { due_.notify(delay_until(clock_, entries_.front().end)); }

}  // namespace tpusim
