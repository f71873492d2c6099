// Decides what a program may leave out. A loop is steady once two stretches of as many iterations
// have taken the same time on the simulated chip. That holds for the loops over a layer's tiles,
// for a run of identical blocks of layers, and for the batches that are accumulated.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include <tuple>
#include "models/chip/ledger.h"
#include "sim/compiler/lowering/lowering.h"
#include "sim/compiler/lowering/skip_log.h"

namespace tpusim {

class FastForward {
 public:
  /// A collective that has been started and not yet awaited.
  struct Pending {
    size_t layer;
    const Collective* collective;
  };

  /// What to do before a step.
  struct Choice {
    int64_t skip = 0;
    /// As Command::next_layer.
    int mark = -1;
  };

  FastForward(std::span<const Layer> layers, const ChipConfig& chip, const Ledger& ledger);

  /// Returns the number under which the chip is to book the kernel.
  int begin_kernel(size_t layer);
  void collective_started() { ++collectives_started_; }

  /// For the first core's steps. A collective would stand still in skipped time, so no step is
  /// skipped while one is under way.
  Choice before_step(const Iteration& iteration, const Tiling& tiling);
  void add_unclaimed(Bytes bytes) { log_.add_unclaimed(bytes); }

  /// The layers to leave out from this one on, if any. `pending` is asked only when it matters.
  std::optional<RepeatedBlocks> before_layer(size_t layer,
                                             const std::function<std::vector<Pending>()>& pending);

  /// How many to leave out of the `alike` rounds that are like the one before.
  int64_t before_round(int64_t alike);

  [[nodiscard]] bool has_skipped() const { return has_skipped_; }

  Cycles skipped_before(Cycles simulated, const std::vector<Activity>& stretches) {
    return log_.skipped_before(simulated, stretches);
  }

  /// From what the chip booked, the activity of each layer. Its accesses are counted, not scaled.
  [[nodiscard]] std::vector<Activity> book(const std::vector<Activity>& stretches) const;

 private:
  struct Search {
    /// The log's entries at which the stretches begin, each of `window` iterations.
    std::vector<size_t> marks;
    int64_t window = 1;
    /// The iteration of the next mark, or -1 once the loop has ended.
    int64_t next_mark = -1;
    std::optional<SkipLog::Sample> steady;
  };

  bool is_steady(Search& search);
  [[nodiscard]] bool links_are_steady(const RepeatedBlocks& blocks,
                                      const SkipLog::Sample& sample) const;

  std::span<const Layer> layers_;
  const ChipConfig& chip_;
  const Ledger& ledger_;
  std::vector<size_t> kinds_;
  std::vector<RepeatedBlocks> repeats_;
  double least_window_cycles_ = 0;
  /// The forecast for all layers, once each.
  double round_cycles_ = 1;
  SkipLog log_;
  size_t layer_ = 0;
  /// The layer whose steady states hold for it too.
  size_t like_ = 0;
  Bytes prefetched_;
  int64_t collectives_started_ = 0;
  bool has_skipped_ = false;

  /// By that layer, what it brings for later ones, and the loop with its context.
  std::map<std::tuple<size_t, Bytes, int, uint64_t>, Search> loops_;
  size_t next_repeat_ = 0;
  Search blocks_;
  /// The end of the last sample of blocks that was looked at closely.
  size_t judged_until_ = 0;
  Search rounds_{.marks = {0}};
};

}  // namespace tpusim
