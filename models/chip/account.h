#pragma once

#include <vector>

#include "models/chip/activity.h"
#include "models/chip/command.h"

namespace tpusim {

/// Cycles by their cause.
struct CycleTotals {
  PerCause<Cycles> breakdown;
  MemoryStalls memory_stalls;

  void add(const CycleTotals& other, int64_t times = 1);
};

/// Books each cycle of one core, or of the whole chip, to the first Cause that applies.
struct Account {
  struct Transfer {
    const Command* command;
    Cycles first_data;
  };

  PerUnit<int> in_flight;
  /// The transfers that hold a DMA slot, oldest first.
  std::vector<Transfer> transfers;
  Cycles booked;
  CycleTotals totals;

  [[nodiscard]] bool is_idle() const { return in_flight == PerUnit<int>{}; }
  /// Books the cycles up to `now`. They go to `otherwise` if no unit is computing and no transfer
  /// is in flight.
  void book(Cycles now, Cause otherwise);
};

}  // namespace tpusim
