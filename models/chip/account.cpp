#include "models/chip/account.h"

#include <algorithm>
#include <utility>

namespace tpusim {

void Balance::add(const Balance& other, int64_t times) {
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
  Cause cause = otherwise;
  if (in_flight[Unit::Mxu] > 0) {
    cause = Cause::FillDrain;
  } else if (in_flight[Unit::Vector] > 0) {
    cause = Cause::Vector;
  } else if (!transfers.empty()) {
    // The wait is for the oldest transfer: for its first data, and then for the rest.
    cause = Cause::Memory;
    const Transfer& awaited = transfers.front();
    const Cycles first_data = std::clamp(awaited.first_data, from, now);
    MemoryStalls& stalls = balance.memory_stalls;
    stalls.awaiting[std::get<Copy>(awaited.command->work).payload] += now - from;
    stalls.latency += first_data - from;
    stalls.bandwidth += now - first_data;
  }
  balance.breakdown[cause] += now - from;
}

}  // namespace tpusim
