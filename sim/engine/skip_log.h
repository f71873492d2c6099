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
#include "sim/engine/repeats.h"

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
  };

  /// Returns the number under which the chip is to book the next stretch.
  int begin_stretch(size_t launch);
  /// Likewise, for a stretch in which the cores pause. Only what the links do in it is booked.
  int begin_pause(size_t launch);
  [[nodiscard]] size_t size() const { return entries_.size(); }

  /// Books more iterations like the sample's: if `launch` is given, to that launch and without
  /// what the links did; otherwise to the launches that were sampled.
  void repeat(const Sample& sample, int64_t iterations, std::optional<size_t> launch = {});
  /// Books each launch of `skipped` with the mean time of the same launch in the sample's blocks.
  void repeat(const Sample& sample, const RepeatedBlocks& skipped);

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

  /// The part of a sample's time that its two halves give to different launches of their blocks.
  [[nodiscard]] double unevenness(const Sample& sample, size_t middle, size_t period,
                                  const std::vector<Activity>& stretches) const;

  /// The cycles that were skipped before a simulated cycle, once the run has ended. A skip counts
  /// from the start of the stretch that it lies in.
  Cycles skipped_before(Cycles simulated, const std::vector<Activity>& stretches);

  /// The time of each launch.
  [[nodiscard]] std::vector<ActivitySum> book(const std::vector<Activity>& stretches,
                                              size_t launches) const;

 private:
  /// A stretch that was simulated or, if it has a sample, iterations that were skipped.
  struct Entry {
    std::optional<size_t> launch;
    Sample sample;
    double iterations = 0;
    std::optional<RepeatedBlocks> blocks;
    bool is_pause = false;
  };

  void spread(const Sample& sample, double times, std::optional<size_t> launch,
              const std::vector<Activity>& stretches, std::vector<ActivitySum>& launches) const;

  std::vector<Entry> entries_;
  std::vector<Elapsed> elapsed_{{}};
};

}  // namespace tpusim
