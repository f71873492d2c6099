#include "models/chip/ledger.h"

#include <algorithm>
#include <optional>
#include <utility>
#include "models/kernel/sim_time.h"

namespace tpusim {
namespace {

std::optional<Unit> unit_of(const Command& command) {
  if (const auto* copy = std::get_if<Copy>(&command.work)) {
    return copy->outer == Space::Hbm ? Unit::Hbm : Unit::OnChip;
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

Ledger::Ledger(const ChipSpec& chip, std::function<DramCounts()> dram_counts,
               std::vector<SpanObserver*> observers)
    : clock_(chip.clock),
      hbm_latency_(Clock(chip.clock).cycle_at(chip.transfer_latency(Space::Hbm))),
      shared_latency_(Clock(chip.clock).cycle_at(chip.transfer_latency(Space::Shared))),
      dram_counts_(std::move(dram_counts)),
      observers_(std::move(observers)),
      cores_(static_cast<size_t>(chip.cores)),
      path_(chip) {}

void Ledger::advance(Cycles now) {
  if (now == chip_.booked) {
    return;
  }
  BusySpan span{chip_.booked, now, layer_};
  chip_.book(now, launching_ ? Cause::Launch : Cause::Interconnect);
  for (size_t unit = 0; unit < span.busy.values.size(); ++unit) {
    if (chip_.in_flight.values[unit] > 0) {
      activity(layer_).busy.values[unit] += span.end - span.begin;
      span.busy.values[unit] = true;
    }
  }
  for (SpanObserver* observer : observers_) {
    observer->on_span(span);
  }
}

// A core with nothing in flight is waiting for the others, so their causes are its own.
Ledger::CoreAccount& Ledger::settled(size_t core) {
  CoreAccount& account = cores_[core];
  if (account.booked == chip_.booked) {
    return account;
  }
  if (account.is_idle()) {
    account.balance.add(chip_.balance);
    account.balance.add(account.chip_then, -1);
    account.booked = chip_.booked;
  } else {
    account.book(chip_.booked, Cause::Memory);
  }
  account.chip_then = chip_.balance;
  return account;
}

void Ledger::launched() {
  launching_ = false;
  path_.launched(chip_.booked);
}

void Ledger::started(const Command& command, Chain& chain) {
  chain = path_.latest();
  if (const auto unit = unit_of(command)) {
    ++settled(command.core).in_flight[*unit];
    ++chip_.in_flight[*unit];
  }
}

void Ledger::transfer_started(const Command& command, Chain& chain) {
  chain = path_.latest();
  const Account::Transfer transfer{
      &command, chip_.booked + (unit_of(command) == Unit::Hbm ? hbm_latency_ : shared_latency_)};
  settled(command.core).transfers.push_back(transfer);
  chip_.transfers.push_back(transfer);
  for (SpanObserver* observer : observers_) {
    observer->transfer_started(std::get<Copy>(command.work), chip_.booked);
  }
}

void Ledger::finished(const Command& command, const Chain& chain) {
  path_.finished(command, chain, streaming_, chip_.booked);
  if (const auto* copy = std::get_if<Copy>(&command.work)) {
    for (SpanObserver* observer : observers_) {
      observer->transfer_finished(*copy, chip_.booked);
    }
  }
  if (const auto unit = unit_of(command)) {
    for (Account* account : {static_cast<Account*>(&settled(command.core)), &chip_}) {
      --account->in_flight[*unit];
      if (std::holds_alternative<Copy>(command.work)) {
        account->transfers.erase(
            std::ranges::find(account->transfers, &command, &Account::Transfer::command));
      }
    }
  }
}

void Ledger::streamed(size_t core, const PeriodicInterval& interval) {
  streaming_ = interval;
  PerCause<Cycles>& breakdown = cores_[core].balance.breakdown;
  breakdown[Cause::Matrix] += interval.length * interval.count;
  breakdown[Cause::FillDrain] -= interval.length * interval.count;
}

void Ledger::collective_changed(const Collective& collective, int change) {
  advance(cycle_now(clock_));
  path_.collective_changed(collective, change, chip_.booked);
  chip_.in_flight[Unit::Link] += change;
  if (change > 0) {
    collectives_.insert(&collective);
  } else {
    collectives_.erase(&collective);
    ++collectives_ended_;
  }
}

void Ledger::chunk_changed(const Copy& copy, int change) {
  advance(cycle_now(clock_));
  chip_.in_flight[Unit::Hbm] += change;
  for (SpanObserver* observer : observers_) {
    change > 0 ? observer->transfer_started(copy, chip_.booked)
               : observer->transfer_finished(copy, chip_.booked);
  }
}

void Ledger::begin_turn(int layer, int cores) {
  end_turn();
  layer_ = static_cast<size_t>(layer);
  cores_in_turn_ = static_cast<size_t>(cores);
  path_.begin_turn(layer_, chip_.booked);
}

void Ledger::end_turn() {
  Activity& layer = activity(layer_);
  layer.cores.resize(std::max(layer.cores.size(), cores_in_turn_));
  Balance sum;
  for (size_t core = 0; core < cores_.size(); ++core) {
    const Balance balance = std::exchange(settled(core).balance, {});
    if (core < cores_in_turn_) {
      sum.add(balance);
      layer.cores[core] += balance.breakdown;
    }
  }
  const PerCause<Cycles> mean{
      apportion(sum.breakdown.values, chip_.booked - std::exchange(turn_began_, chip_.booked))};
  layer.breakdown += mean;
  const MemoryStalls& stalls = sum.memory_stalls;
  layer.memory_stalls.awaiting += {apportion(stalls.awaiting.values, mean[Cause::Memory])};
  const auto [latency, bandwidth] =
      apportion(std::array{stalls.latency, stalls.bandwidth}, mean[Cause::Memory]);
  layer.memory_stalls.latency += latency;
  layer.memory_stalls.bandwidth += bandwidth;

  const DramCounts counts = dram_counts_();
  layer.dram.bursts += counts.bursts - dram_before_.bursts;
  layer.dram.activates += counts.activates - dram_before_.activates;
  dram_before_ = counts;
}

Activity& Ledger::activity(size_t layer) {
  if (layer >= booked_.size()) {
    booked_.resize(layer + 1);
  }
  return booked_[layer];
}

std::vector<Activity> Ledger::take() {
  end_turn();
  path_.book(booked_);
  return std::move(booked_);
}

void Ledger::vmem_holds(Bytes occupancy) {
  Bytes& peak = activity(layer_).vmem_peak_bytes;
  peak = std::max(peak, occupancy);
}

}  // namespace tpusim
