#pragma once

#include <sysc/kernel/sc_event.h>

#include <cstdint>
#include <queue>
#include <tuple>
#include <vector>

#include "models/kernel/sim_time.h"

namespace tpusim {

/// Items that fall due at given times, behind one SystemC event. Items due together come out in
/// the order in which they went in.
template <typename Item>
class AlarmQueue {
 public:
  [[nodiscard]] const sc_core::sc_event& event() const { return event_; }

  void add(Picoseconds due, Item item) {
    const bool is_first = alarms_.empty() || due < alarms_.top().due;
    alarms_.push({due, added_++, item});
    if (is_first && !is_taking_) {
      event_.notify(to_sc_time(due - time_now()));
    }
  }

  /// Calls `take` for every item that is due. Call it from the process that is sensitive to
  /// event().
  template <typename Take>
  void take_due(Take&& take) {
    const Picoseconds now = time_now();
    is_taking_ = true;
    while (!alarms_.empty() && alarms_.top().due <= now) {
      const Item item = alarms_.top().item;
      alarms_.pop();
      take(item);
    }
    is_taking_ = false;
    if (!alarms_.empty()) {
      event_.notify(to_sc_time(alarms_.top().due - now));
    }
  }

 private:
  struct Alarm {
    Picoseconds due;
    int64_t order;
    Item item;

    bool operator<(const Alarm& other) const {
      return std::tie(due, order) > std::tie(other.due, other.order);
    }
  };

  std::priority_queue<Alarm, std::vector<Alarm>> alarms_;
  int64_t added_ = 0;
  /// take_due() is running, and will set the event for the earliest item when it ends.
  bool is_taking_ = false;
  sc_core::sc_event event_;
};

}  // namespace tpusim
