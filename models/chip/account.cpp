#include "models/chip/account.h"

#include <algorithm>
#include <utility>

namespace tpusim {

void CycleTotals::add(const CycleTotals& other, int64_t times) {
  const auto add_all = [times](auto& to, const auto& from) {
    for (size_t i = 0; i < to.values.size(); ++i) {
      to.values[i] += from.values[i] * times;
    }
  };
  add_all(breakdown, other.breakdown);
  add_all(memory_stalls.awaiting, other.memory_stalls.awaiting);
  memory_stalls.latency += other.memory_stalls.latency * times;
  memory_stalls.bandwidth += other.memory_stalls.bandwidth * times;
}

void Account::book(Cycles now, Cause otherwise) {
  const Cycles from = std::exchange(booked, now);
  for (size_t unit = 0; unit < kUnits.size(); ++unit) {
    if (kUnits[unit].booked_as && in_flight.values[unit] > 0) {
      totals.breakdown[cause_of(*kUnits[unit].booked_as)] += now - from;
      return;
    }
  }
  Cause cause = otherwise;
  if (!transfers.empty()) {
    // The stall is attributed to the oldest transfer: to latency until its first data is due, and
    // to bandwidth afterwards.
    cause = Cause::Memory;
    const Transfer& awaited = transfers.front();
    const Cycles first_data = std::clamp(awaited.first_data, from, now);
    MemoryStalls& stalls = totals.memory_stalls;
    stalls.awaiting[std::get<Copy>(awaited.command->work).payload] += now - from;
    stalls.latency += first_data - from;
    stalls.bandwidth += now - first_data;
  }
  totals.breakdown[cause] += now - from;
}

}  // namespace tpusim
