#include "sim/compiler/lowering/skip_log.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Visits all that an activity has of time, and the DRAM's counts, which follow time.
template <typename AnyActivity, typename Visit>
void for_each_amount(AnyActivity& activity, Visit visit) {
  const auto visit_all = [&](auto& cycles) { std::ranges::for_each(cycles.values, visit); };
  visit_all(activity.breakdown);
  visit_all(activity.critical_path);
  visit_all(activity.busy);
  visit_all(activity.memory_stalls.awaiting);
  visit(activity.memory_stalls.latency);
  visit(activity.memory_stalls.bandwidth);
  visit(activity.dram.bursts);
  visit(activity.dram.activates);
  std::ranges::for_each(activity.cores, visit_all);
}

double amount_of(Cycles cycles) { return cycles.real(); }
double amount_of(int64_t count) { return real(count); }

}  // namespace

/// An Activity in real numbers, which only the end rounds.
class SkipLog::Tally {
 public:
  void add(const Activity& activity, Bytes unclaimed, double times) {
    size_t at = 0;
    for_each_amount(activity, [&](auto amount) { grown(at++) += amount_of(amount) * times; });
    cycles_ += activity.cycles().real() * times;
    cores_ = std::max(cores_, activity.cores.size());
    vmem_peak_ = std::max(vmem_peak_, activity.vmem_peak_bytes + unclaimed);
  }

  void add(const Tally& other, double times) {
    for (size_t at = 0; at < other.amounts_.size(); ++at) {
      grown(at) += other.amounts_[at] * times;
    }
    cycles_ += other.cycles_ * times;
    cores_ = std::max(cores_, other.cores_);
    vmem_peak_ = std::max(vmem_peak_, other.vmem_peak_);
  }

  [[nodiscard]] double cycles() const { return cycles_; }

  /// With parts that add up to their wholes.
  Activity rounded() {
    Activity activity{.vmem_peak_bytes = vmem_peak_};
    activity.cores.resize(cores_);
    size_t at = 0;
    for_each_amount(activity, [&]<typename Amount>(Amount& amount) {
      amount = Amount(std::llround(std::max(0.0, grown(at++))));
    });
    const Cycles cycles(std::llround(cycles_));
    const auto scale = [](auto& parts, Cycles whole) {
      parts.values = apportion(parts.values, whole);
    };
    scale(activity.breakdown, cycles);
    scale(activity.critical_path, cycles);
    for (PerCause<Cycles>& core : activity.cores) {
      scale(core, cycles);
    }
    for (Cycles& busy : activity.busy.values) {
      busy = std::min(busy, cycles);
    }
    MemoryStalls& stalls = activity.memory_stalls;
    const Cycles stalled = activity.breakdown[Cause::Memory];
    stalls.awaiting[Payload::Activations] +=
        Cycles(stalls.awaiting == PerPayload<Cycles>{} ? 1 : 0);
    scale(stalls.awaiting, stalled);
    stalls.latency = std::min(stalls.latency, stalled);
    stalls.bandwidth = stalled - stalls.latency;
    return activity;
  }

 private:
  double& grown(size_t at) { return at < amounts_.size() ? amounts_[at] : amounts_.emplace_back(); }

  std::vector<double> amounts_;
  double cycles_ = 0;
  size_t cores_ = 0;
  Bytes vmem_peak_;
};

int SkipLog::begin_stretch(size_t layer) {
  const bool goes_on = !entries_.empty() && entries_[latest_stretch_].layer == layer;
  entries_.push_back({layer, goes_on ? entries_[latest_stretch_].unclaimed : Bytes(0)});
  latest_stretch_ = entries_.size() - 1;
  return static_cast<int>(latest_stretch_);
}

void SkipLog::repeat(const Sample& sample, int64_t iterations, std::optional<size_t> layer) {
  entries_.push_back({.layer = layer, .sample = sample, .iterations = real(iterations)});
}

void SkipLog::repeat(const Sample& sample, const RepeatedBlocks& skipped) {
  repeat(sample, static_cast<int64_t>((skipped.end - skipped.begin) / skipped.period));
  entries_.back().blocks = skipped;
}

void SkipLog::add_unclaimed(Bytes bytes) {
  entries_[latest_stretch_].unclaimed = std::max(entries_[latest_stretch_].unclaimed, bytes);
}

void SkipLog::catch_up(const std::vector<Activity>& stretches, size_t running) {
  for (size_t at = elapsed_.size() - 1; at < running; ++at) {
    Elapsed next = elapsed_.back();
    if (const Sample& sample = entries_[at].sample; sample.iterations > 0) {
      for (const auto part : {&Elapsed::cycles, &Elapsed::links_busy}) {
        next.*part += (elapsed_[sample.end].*part - elapsed_[sample.begin].*part) /
                      real(sample.iterations) * entries_[at].iterations;
      }
    } else if (at < stretches.size()) {
      next.cycles += stretches[at].cycles().real();
      next.links_busy += stretches[at].busy[Unit::Link].real();
    }
    elapsed_.push_back(next);
  }
}

Cycles SkipLog::skipped_before(Cycles simulated, const std::vector<Activity>& stretches) {
  catch_up(stretches, entries_.size());
  Cycles passed;
  size_t at = 0;
  for (; at < entries_.size() && (passed <= simulated || entries_[at].sample.iterations > 0);
       ++at) {
    passed += at < stretches.size() ? stretches[at].cycles() : Cycles(0);
  }
  return Cycles(std::llround(elapsed_[at].cycles)) - passed;
}

// NOLINTNEXTLINE(misc-no-recursion): samples nest as deep as the program's loops.
void SkipLog::spread(const Sample& sample, double times, std::optional<size_t> layer,
                     const std::vector<Activity>& stretches, std::vector<Tally>& layers) const {
  for (size_t at = sample.begin; at < sample.end; ++at) {
    const Entry& entry = entries_[at];
    const std::optional<size_t> owner = layer ? layer : entry.layer;
    if (entry.blocks) {
      const auto [begin, end, period] = *entry.blocks;
      std::vector<Tally> block(period);
      spread(entry.sample, 1 / real(entry.sample.iterations), {}, stretches, block);
      for (size_t skipped = begin; skipped < end; ++skipped) {
        layers[skipped].add(block[skipped % period], times);
      }
    } else if (entry.sample.iterations > 0) {
      spread(entry.sample, times * entry.iterations / real(entry.sample.iterations), owner,
             stretches, layers);
    } else if (at < stretches.size()) {
      layers[owner.value() % layers.size()].add(stretches[at], entry.unclaimed, times);
    }
  }
}

double SkipLog::unevenness(const Sample& sample, size_t middle, size_t period,
                           const std::vector<Activity>& stretches) const {
  std::vector<Tally> differences(period);
  spread({sample.begin, middle}, 1, {}, stretches, differences);
  spread({middle, sample.end}, -1, {}, stretches, differences);
  double moved = 0;
  for (const Tally& difference : differences) {
    moved += std::abs(difference.cycles());
  }
  return moved / (elapsed_[sample.end].cycles - elapsed_[sample.begin].cycles);
}

std::vector<Activity> SkipLog::book(const std::vector<Activity>& stretches, size_t layers) const {
  std::vector<Tally> tallies(layers);
  spread({0, entries_.size()}, 1, {}, stretches, tallies);
  std::vector<Activity> activities(layers);
  std::ranges::transform(tallies, activities.begin(), &Tally::rounded);
  return activities;
}

}  // namespace tpusim
