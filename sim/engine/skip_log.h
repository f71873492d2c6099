// The record of a fast-forwarded run. The chip runs a shortened program, and books each stretch of
// it as if it were a layer of its own. What was left out is booked as a multiple of some stretches:
//
//   iteration    0   1   2   3   4   5                     999
//   simulated  |  a  |   b   |   c   |  d  |             | d |
//   skipped                                 248.5 x (b + c)
#pragma once

#include <optional>
#include <vector>

#include "models/chip/activity.h"
#include "sim/engine/activity_sum.h"

namespace tpusim {

class SkipLog {
 public:
  /// The entries from `begin` up to `end`, which cover `iterations` of some loop.
  struct Sample {
    size_t begin = 0;
    size_t end = 0;
    int64_t iterations = 0;
  };

  struct Elapsed {
    double cycles = 0;
    double links_busy = 0;
    double hbm_busy = 0;
    /// As in Activity, without what was skipped.
    double link_bytes_queued = 0;
    double link_bytes_sent = 0;
  };

  /// The launches from `begin` on that were left out. Each takes a multiple of one of `times`.
  struct SkippedLaunches {
    size_t begin = 0;
    std::vector<ActivitySum> times;
    /// For each launch: the index into `times`, and the multiple.
    std::vector<std::pair<size_t, double>> shares;
  };

  /// Returns the number under which the chip is to book the next stretch.
  int begin_stretch(size_t launch);
  /// Likewise, for a stretch in which the cores pause. Only what the links do in it is booked.
  int begin_pause(size_t launch);
  [[nodiscard]] size_t size() const { return entries_.size(); }

  /// Books more iterations like the sample's: if `launch` is given, to that launch and without
  /// what the links did; otherwise to the launches that were sampled.
  void repeat(const Sample& sample, int64_t iterations, std::optional<size_t> launch = {});
  /// Books launches whose times were taken from the sample.
  void repeat(const Sample& sample, SkippedLaunches skipped);

  /// Takes in the stretches that the chip has ended: those before `running`.
  void catch_up(const std::vector<Activity>& stretches, size_t running);
  /// The time before an entry, skipped time included, or nothing until the chip has reached it.
  [[nodiscard]] std::optional<Elapsed> elapsed(size_t entry) const {
    return entry < elapsed_.size() ? std::optional(elapsed_[entry]) : std::nullopt;
  }

  /// Of a sample that the chip has run.
  [[nodiscard]] double cycles_of_iteration(const Sample& sample) const {
    return (elapsed_[sample.end].cycles - elapsed_[sample.begin].cycles) / real(sample.iterations);
  }

  /// The cycles that were skipped before a simulated cycle, once the run has ended. A skip counts
  /// from the start of the stretch that it lies in.
  Cycles skipped_before(Cycles simulated, const std::vector<Activity>& stretches);

  /// The time that a sample gives each of the launches from `begin` up to `end`, which must be all
  /// that it has.
  [[nodiscard]] std::vector<ActivitySum> book(const Sample& sample,
                                              const std::vector<Activity>& stretches, size_t begin,
                                              size_t end) const;

 private:
  /// A stretch that was simulated or, if it has a sample, iterations that were skipped.
  struct Entry {
    std::optional<size_t> launch;
    Sample sample;
    double iterations = 0;
    /// An index into `skipped_launches_`.
    std::optional<size_t> launches;
    bool is_pause = false;
  };

  void spread(const Sample& sample, double times, std::optional<size_t> launch,
              const std::vector<Activity>& stretches, size_t first,
              std::vector<ActivitySum>& launches) const;

  std::vector<Entry> entries_;
  std::vector<SkippedLaunches> skipped_launches_;
  std::vector<Elapsed> elapsed_{{}};
};

}  // namespace tpusim
