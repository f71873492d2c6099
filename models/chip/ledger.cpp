#include "models/chip/ledger.h"

#include <algorithm>
#include <optional>
#include <utility>
#include "models/kernel/sim_time.h"

namespace tpusim {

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

// Brings a core's account up to the chip's cycle. An idle core is waiting for the other cores, so
// its cycles are booked to the same causes as the whole chip's.
Ledger::CoreAccount& Ledger::updated_account(size_t core) {
  CoreAccount& account = cores_[core];
  if (account.booked == chip_.booked) {
    return account;
  }
  if (account.is_idle()) {
    account.totals.add(chip_.totals);
    account.totals.add(account.chip_at_last_update, -1);
    account.booked = chip_.booked;
  } else {
    account.book(chip_.booked, Cause::Memory);
  }
  account.chip_at_last_update = chip_.totals;
  return account;
}

void Ledger::launched() {
  launching_ = false;
  path_.launched(chip_.booked);
}

void Ledger::started(const Command& command, std::optional<Unit> unit, Entry& entry) {
  entry.unit = unit;
  entry.chain = path_.latest();
  if (unit) {
    ++updated_account(command.core).in_flight[*unit];
    ++chip_.in_flight[*unit];
  }
}

void Ledger::transfer_started(const Command& command, Entry& entry) {
  entry.chain = path_.latest();
  const Account::Transfer transfer{
      &command, chip_.booked + (entry.unit == Unit::Hbm ? hbm_latency_ : shared_latency_)};
  updated_account(command.core).transfers.push_back(transfer);
  chip_.transfers.push_back(transfer);
  for (SpanObserver* observer : observers_) {
    observer->transfer_started(std::get<Copy>(command.work), chip_.booked);
  }
}

void Ledger::finished(const Command& command, const Entry& entry) {
  path_.finished(command, entry.unit, entry.chain, streaming_, chip_.booked);
  if (const auto* copy = std::get_if<Copy>(&command.work)) {
    for (SpanObserver* observer : observers_) {
      observer->transfer_finished(*copy, chip_.booked);
    }
  }
  if (entry.unit) {
    for (Account* account : {static_cast<Account*>(&updated_account(command.core)), &chip_}) {
      --account->in_flight[*entry.unit];
      if (std::holds_alternative<Copy>(command.work)) {
        account->transfers.erase(
            std::ranges::find(account->transfers, &command, &Account::Transfer::command));
      }
    }
  }
}

void Ledger::streamed(size_t core, const PeriodicInterval& interval) {
  streaming_ = interval;
  PerCause<Cycles>& breakdown = cores_[core].totals.breakdown;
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

void Ledger::begin_layer(int layer, int cores) {
  end_layer();
  layer_ = static_cast<size_t>(layer);
  active_cores_ = static_cast<size_t>(cores);
  path_.begin_layer(layer_, chip_.booked);
}

void Ledger::end_layer() {
  Activity& layer = activity(layer_);
  layer.cores.resize(std::max(layer.cores.size(), active_cores_));
  CycleTotals sum;
  for (size_t core = 0; core < cores_.size(); ++core) {
    const CycleTotals totals = std::exchange(updated_account(core).totals, {});
    if (core < active_cores_) {
      sum.add(totals);
      layer.cores[core] += totals.breakdown;
    }
  }
  const PerCause<Cycles> mean{
      apportion(sum.breakdown.values, chip_.booked - std::exchange(layer_began_, chip_.booked))};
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
  end_layer();
  path_.book(booked_);
  return std::move(booked_);
}

}  // namespace tpusim
