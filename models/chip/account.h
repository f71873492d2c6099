#pragma once

#include <vector>

#include "models/chip/activity.h"
#include "models/chip/command.h"

namespace tpusim {

/// Cycles by their cause.
struct Balance {
  PerCause<Cycles> breakdown;
  MemoryStalls memory_stalls;

  void add(const Balance& other, int64_t times = 1);
};

/// Gives each cycle of one core, or of all together, to the first cause that holds. Busy arrays
/// count as filling or draining, since only a finished block tells in which cycles they were fed.
struct Account {
  struct Transfer {
    const Command* command;
    Cycles first_data;
  };

  PerUnit<int> in_flight;
  /// Those that have a DMA slot, oldest first.
  std::vector<Transfer> transfers;
  Cycles booked;
  Balance balance;

  [[nodiscard]] bool is_idle() const { return in_flight == PerUnit<int>{}; }
  /// Books the cycles up to `now`; to `otherwise`, if nothing on the chip is at work.
  void book(Cycles now, Cause otherwise);
};

}  // namespace tpusim
