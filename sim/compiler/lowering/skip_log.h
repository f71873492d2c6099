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
#include "sim/compiler/lowering/repeats.h"

namespace tpusim {

class SkipLog {
 public:
  /// The entries from `begin` up to `end`, which took so many iterations of some loop.
  struct Sample {
    size_t begin = 0;
    size_t end = 0;
    int64_t iterations = 0;
  };

  struct Elapsed {
    double cycles = 0;
    double links_busy = 0;
  };

  /// Returns the number under which the chip is to book the next stretch.
  int begin_stretch(size_t layer);
  [[nodiscard]] size_t size() const { return entries_.size(); }

  /// More iterations of the sample's own layers; or of `layer`, whichever layer was sampled.
  void repeat(const Sample& sample, int64_t iterations, std::optional<size_t> layer = {});
  /// The layers of `skipped`, each as the one that stands in its place in the sample's blocks.
  void repeat(const Sample& sample, const RepeatedBlocks& skipped);
  /// Skipped steps of the latest stretch's layer would have held this much more VMEM.
  void add_unclaimed(Bytes bytes);

  /// Takes in the stretches that the chip has ended: those before `running`.
  void catch_up(const std::vector<Activity>& stretches, size_t running);
  /// Before this entry, skipped time included. Nothing until the chip is there.
  [[nodiscard]] std::optional<Elapsed> elapsed(size_t entry) const {
    return entry < elapsed_.size() ? std::optional(elapsed_[entry]) : std::nullopt;
  }

  /// The part of a sample's time that its two halves give to different layers of their blocks.
  [[nodiscard]] double unevenness(const Sample& sample, size_t middle, size_t period,
                                  const std::vector<Activity>& stretches) const;

  /// Once the run has ended. A skip counts from the start of the stretch that it lies in.
  Cycles skipped_before(Cycles simulated, const std::vector<Activity>& stretches);

  /// The activity of each layer, but for its accesses.
  [[nodiscard]] std::vector<Activity> book(const std::vector<Activity>& stretches,
                                           size_t layers) const;

 private:
  class Tally;

  /// A stretch, unless it has a sample.
  struct Entry {
    std::optional<size_t> layer;
    Bytes unclaimed;
    Sample sample;
    double iterations = 0;
    std::optional<RepeatedBlocks> blocks;
  };

  void spread(const Sample& sample, double times, std::optional<size_t> layer,
              const std::vector<Activity>& stretches, std::vector<Tally>& layers) const;

  std::vector<Entry> entries_;
  size_t latest_stretch_ = 0;
  std::vector<Elapsed> elapsed_{{}};
};

}  // namespace tpusim
