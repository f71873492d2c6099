#include "models/chip/ledger.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace tpusim {
namespace {

std::optional<Unit> unit_of(const Command& command) {
  if (std::holds_alternative<Copy>(command.work)) {
    return Unit::Hbm;
  }
  if (std::holds_alternative<Multiply>(command.work)) {
    return Unit::Mxu;
  }
  if (std::holds_alternative<VectorWork>(command.work)) {
    return Unit::Vector;
  }
  return std::nullopt;
}

}  // namespace

void Ledger::advance(Cycles now) {
  const Cycles elapsed = now - booked_;
  if (elapsed == Cycles(0)) {
    return;
  }
  Activity& activity = current();
  activity.breakdown[cause()] += elapsed;
  if (cause() == Cause::Memory) {
    book_memory_stall(booked_, now);
  }
  BusySpan span{std::exchange(booked_, now), now, layer_};
  for (size_t unit = 0; unit < in_flight_.values.size(); ++unit) {
    if (in_flight_.values[unit] > 0) {
      activity.busy.values[unit] += elapsed;
      span.busy.values[unit] = true;
    }
  }
  for (SpanObserver* observer : observers_) {
    observer->on_span(span);
  }
}

// The chip is waiting for the oldest transfer: for its first data, and then for the rest.
void Ledger::book_memory_stall(Cycles from, Cycles to) {
  const Transfer& awaited = transfers_.front();
  MemoryStalls& stalls = current().memory_stalls;
  const Cycles first_data = std::clamp(awaited.first_data, from, to);
  stalls.awaiting[std::get<Copy>(awaited.command->work).payload] += to - from;
  stalls.latency += first_data - from;
  stalls.bandwidth += to - first_data;
}

// Busy arrays count as filling or draining until the layer ends and the cycles in which they were
// fed are known.
Cause Ledger::cause() const {
  if (in_flight_[Unit::Mxu] > 0) {
    return Cause::FillDrain;
  }
  if (in_flight_[Unit::Vector] > 0) {
    return Cause::Vector;
  }
  if (in_flight_[Unit::Hbm] > 0) {
    return Cause::Memory;
  }
  return launching_ ? Cause::Launch : Cause::Interconnect;
}

void Ledger::started(const Command& command) {
  if (const auto unit = unit_of(command)) {
    ++in_flight_[*unit];
  }
  launching_ = std::holds_alternative<Launch>(command.work);
  if (launching_) {
    close_layer();
    feeds_.start(static_cast<size_t>(std::get<Launch>(command.work).cores));
    layer_ = static_cast<size_t>(command.layer);
    layers_.resize(std::max(layers_.size(), layer_ + 1));
  }
}

void Ledger::transfer_started(const Command& command) {
  transfers_.push_back({&command, booked_ + transfer_latency_});
}

void Ledger::finished(const Command& command) {
  std::erase_if(transfers_, [&](const Transfer& transfer) { return transfer.command == &command; });
  if (const auto unit = unit_of(command)) {
    --in_flight_[*unit];
  }
}

void Ledger::streamed(size_t core, const PeriodicInterval& interval) { feeds_.add(core, interval); }

void Ledger::close_layer() {
  const Cycles fed = feeds_.finish();
  current().breakdown[Cause::Matrix] += fed;
  current().breakdown[Cause::FillDrain] -= fed;
  const DramCounts counts = dram_counts_();
  current().dram.bursts += counts.bursts - dram_before_.bursts;
  current().dram.activates += counts.activates - dram_before_.activates;
  dram_before_ = counts;
}

std::vector<Activity> Ledger::take() {
  close_layer();
  return std::move(layers_);
}

void Ledger::vmem_holds(Bytes occupancy) {
  current().vmem_peak_bytes = std::max(current().vmem_peak_bytes, occupancy);
}

}  // namespace tpusim
