#include "sim/engine/skip_log.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {

int SkipLog::begin_stretch(size_t launch) {
  entries_.push_back({launch});
  return static_cast<int>(entries_.size() - 1);
}

int SkipLog::begin_pause(size_t launch) {
  entries_.push_back({.launch = launch, .is_pause = true});
  return static_cast<int>(entries_.size() - 1);
}

void SkipLog::repeat(const Sample& sample, int64_t iterations, std::optional<size_t> launch) {
  entries_.push_back({.launch = launch, .sample = sample, .iterations = real(iterations)});
}

void SkipLog::repeat(const Sample& sample, SkippedLaunches skipped) {
  double cycles = 0;
  for (const auto& [time, multiple] : skipped.shares) {
    cycles += skipped.times[time].cycles() * multiple;
  }
  entries_.push_back({.sample = sample,
                      .iterations = cycles > 0 ? cycles / cycles_of_iteration(sample) : 0,
                      .launches = skipped_launches_.size()});
  skipped_launches_.push_back(std::move(skipped));
}

void SkipLog::catch_up(const std::vector<Activity>& stretches, size_t running) {
  for (size_t at = elapsed_.size() - 1; at < running; ++at) {
    Elapsed next = elapsed_.back();
    const Entry& entry = entries_[at];
    if (const Sample& sample = entry.sample; sample.iterations > 0) {
      const double links = elapsed_[sample.end].links_busy - elapsed_[sample.begin].links_busy;
      const double hbm = elapsed_[sample.end].hbm_busy - elapsed_[sample.begin].hbm_busy;
      next.cycles += cycles_of_iteration(sample) * entry.iterations;
      next.hbm_busy += hbm / real(sample.iterations) * entry.iterations;
      next.links_busy += entry.launch ? 0 : links / real(sample.iterations) * entry.iterations;
    } else if (at < stretches.size()) {
      next.cycles += entry.is_pause ? 0 : stretches[at].cycles.real();
      next.hbm_busy += entry.is_pause ? 0 : stretches[at].busy[Unit::Hbm].real();
      next.links_busy += stretches[at].busy[Unit::Link].real();
      next.link_bytes_queued += stretches[at].link_bytes_queued;
      next.link_bytes_sent += stretches[at].link_bytes_sent;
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
    passed += at < stretches.size() ? stretches[at].cycles : Cycles(0);
  }
  return Cycles(std::llround(elapsed_[at].cycles)) - passed;
}

// Samples nest as deep as the program's loops.
void SkipLog::spread(const Sample& sample, double times, std::optional<size_t> launch,
                     const std::vector<Activity>& stretches, size_t first,
                     std::vector<ActivitySum>& launches) const {
  for (size_t at = sample.begin; at < sample.end; ++at) {
    const Entry& entry = entries_[at];
    const std::optional<size_t> owner = launch ? launch : entry.launch;
    if (entry.launches) {
      const SkippedLaunches& skipped = skipped_launches_[*entry.launches];
      for (size_t index = skipped.begin - first; const auto& [time, multiple] : skipped.shares) {
        launches[index++].add(skipped.times[time], multiple * times);
      }
    } else if (entry.sample.iterations > 0) {
      spread(entry.sample, times * entry.iterations / real(entry.sample.iterations), owner,
             stretches, first, launches);
    } else if (at < stretches.size()) {
      ActivitySum& sum = launches.at(owner.value() - first);
      if (!entry.is_pause) {
        sum.add_cores(stretches[at], times);
      }
      if (!launch) {
        sum.add_links(stretches[at], times);
      }
    }
  }
}

std::vector<ActivitySum> SkipLog::book(const Sample& sample, const std::vector<Activity>& stretches,
                                       size_t begin, size_t end) const {
  std::vector<ActivitySum> sums(end - begin);
  spread(sample, 1, {}, stretches, begin, sums);
  return sums;
}

}  // namespace tpusim
