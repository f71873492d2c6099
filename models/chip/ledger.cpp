#include "models/chip/ledger.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "models/array/wave_timing.h"
#include "models/kernel/sim_time.h"

namespace tpusim {
namespace {

Traffic traffic_of(const Copy& copy) {
  constexpr PerPayload<Traffic> kTraffic{
      {Traffic::Weights, Traffic::Activations, Traffic::WriteBack}};
  return copy.is_kv_cache ? Traffic::KvCache : kTraffic[copy.payload];
}

CollectiveTime& time_of_group(Activity& layer, size_t group) {
  layer.collectives.resize(std::max(layer.collectives.size(), group + 1));
  return layer.collectives[group];
}

}  // namespace

Ledger::Ledger(const ChipSpec& chip, std::function<DramCounts()> dram_counts,
               std::vector<SpanObserver*> observers)
    : clock_(chip.clock),
      hbm_latency_(clock_.cycle_at(chip.hbm_latency())),
      hbm_bytes_per_cycle_(chip.ideal_memory() ? std::numeric_limits<double>::infinity()
                                               : chip.hbm.bandwidth.real() / chip.clock.real()),
      array_load_(wave_timing(chip.mxu, {}).load),
      dram_counts_(std::move(dram_counts)),
      observers_(std::move(observers)) {}

void Ledger::advance(Cycles now) {
  if (now == now_) {
    return;
  }
  Activity& layer = booked_[layer_];
  const Cycles length = now - now_;
  BusySpan span{now_, now, layer_, {}, awaited_};
  layer.cycles += length;
  for (size_t unit = 0; unit < span.busy.values.size(); ++unit) {
    span.busy.values[unit] = in_flight_.values[unit] > 0;
    layer.busy.values[unit] += span.busy.values[unit] ? length : Cycles(0);
  }
  for (const size_t group : running_groups_) {
    time_of_group(layer, group).busy += length;
  }
  const double moved = std::min(hbm_backlog_, hbm_bytes_per_cycle_ * length.real());
  layer.hbm_bytes_moved += moved;
  hbm_backlog_ -= moved;
  if (awaited_ != nullptr && !is_busy_on_first_core(Unit::Vector)) {
    book_wait(layer, now);
  }
  now_ = now;
  for (SpanObserver* observer : observers_) {
    observer->on_span(span);
  }
}

// A wait for a transfer counts as latency from the moment that the transfer has a DMA slot until
// its first data is due, and otherwise as bandwidth.
void Ledger::book_wait(Activity& layer, Cycles until) {
  const Cycles length = until - now_;
  MemoryStalls& waits = layer.waits;
  const auto& work = awaited_->command.work;
  const auto wait_for = [&](Traffic traffic, Cycles first_data) {
    const Cycles latency = std::clamp(first_data, now_, until) - now_;
    waits.awaiting[traffic] += length;
    waits.latency += latency;
    waits.bandwidth += length - latency;
  };
  if (awaited_->unit == Unit::Hbm) {
    wait_for(traffic_of(std::get<Copy>(work)), awaited_->first_data);
  } else if (const auto* await = std::get_if<AwaitCollective>(&work)) {
    time_of_group(layer, await->collective->group).awaited += length;
    if (!chunks_first_data_.empty()) {
      wait_for(Traffic::Collectives, chunks_first_data_.front());
    }
  }
}

void Ledger::started(const IssuedCommand& issued) {
  if (issued.unit) {
    ++in_flight_[*issued.unit];
    on_first_core_[*issued.unit] += issued.command.core == 0 ? 1 : 0;
  }
}

void Ledger::note_transfer(const Copy& copy) {
  hbm_backlog_ += copy.outer == Space::Hbm ? copy.outer_bytes() : 0;
  for (SpanObserver* observer : observers_) {
    observer->transfer_started(copy, now_);
  }
}

void Ledger::transfer_started(IssuedCommand& issued) {
  issued.has_slot = true;
  issued.first_data = now_ + hbm_latency_;
  note_transfer(std::get<Copy>(issued.command.work));
}

void Ledger::finished(const IssuedCommand& issued) {
  if (issued.has_slot) {
    for (SpanObserver* observer : observers_) {
      observer->transfer_finished(std::get<Copy>(issued.command.work), now_);
    }
  }
  if (issued.unit) {
    --in_flight_[*issued.unit];
    on_first_core_[*issued.unit] -= issued.command.core == 0 ? 1 : 0;
  }
}

// A wave's stationary operand loads just before its stream, so the end of each gap between two
// streams is a wait for that load.
void Ledger::streamed(size_t core, const PeriodicInterval& interval) {
  if (core == 0) {
    const auto& [begin, length, period, waves] = interval;
    booked_[layer_].weight_load += std::clamp(begin - stream_end_, Cycles(0), array_load_) +
                                   std::min(period - length, array_load_) * (waves - 1);
    stream_end_ = begin + period * (waves - 1) + length;
  }
}

void Ledger::collective_changed(const Collective& collective, CollectiveEvent event) {
  advance(cycle_now(clock_));
  if (event == CollectiveEvent::Queued) {
    ++in_flight_[Unit::Link];
    booked_[layer_].link_bytes_queued += collective.bytes().real();
    collectives_.insert(&collective);
  } else if (event == CollectiveEvent::Began) {
    running_groups_.push_back(collective.group);
  } else {
    --in_flight_[Unit::Link];
    collectives_.erase(&collective);
    running_groups_.erase(std::ranges::find(running_groups_, collective.group));
    ++collectives_ended_;
  }
}

void Ledger::chunk_changed(const Copy& copy, int change) {
  advance(cycle_now(clock_));
  in_flight_[Unit::Hbm] += change;
  if (change < 0) {
    chunks_first_data_.pop_front();
  } else {
    chunks_first_data_.push_back(now_ + hbm_latency_);
    note_transfer(copy);
    return;
  }
  for (SpanObserver* observer : observers_) {
    observer->transfer_finished(copy, now_);
  }
}

void Ledger::begin_layer(int layer) {
  end_layer();
  layer_ = static_cast<size_t>(layer);
  booked_.resize(std::max(booked_.size(), layer_ + 1));
}

void Ledger::end_layer() {
  const DramCounts counts = dram_counts_();
  booked_[layer_].dram.bursts += counts.bursts - dram_before_.bursts;
  booked_[layer_].dram.activates += counts.activates - dram_before_.activates;
  dram_before_ = counts;
}

std::vector<Activity> Ledger::take() {
  end_layer();
  booked_[layer_].hbm_bytes_moved += hbm_backlog_;
  return std::move(booked_);
}

}  // namespace tpusim
