// Decides what a run may leave out. A loop is steady once two stretches of as many iterations have
// taken the same time on the simulated chip. That holds for any repeat in a kernel, and for the
// rounds of a program. BlockSampler decides on repeated blocks of launches.
//
// A collective would stand still in time that is left out. So while one is under way, the cores
// pause for as long as the skipped iterations would take, and the links go on:
//
//   core    | 4 | 5 |            pause            | 998 | 999 |
//   links   | chunk 0 | chunk 1 | chunk 2 | chunk 3 |
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "models/chip/ledger.h"
#include "sim/engine/block_sampler.h"
#include "sim/engine/core_stream.h"
#include "sim/engine/engine.h"
#include "sim/engine/skip_log.h"

namespace tpusim {

class FastForward {
 public:
  /// What to do before an iteration.
  struct Choice {
    int64_t skip = 0;
    /// The number of a stretch that begins with the iteration.
    std::optional<int> stretch;
    /// A collective is under way, and must go on while the iterations are left out.
    std::optional<Pause> pause;
  };

  FastForward(const ir::Program& program, const ir::ProgramCounts& counts, const ChipSpec& chip,
              const SkipPolicy& policy, const Ledger& ledger);

  /// Returns the number of the launch's first stretch, under which the chip is to book it.
  int begin_launch(size_t launch);
  void collective_started(const Collective& collective);

  /// For an iteration that every unfinished core is about to begin.
  Choice before_iteration(const Iteration& iteration);

  /// The launch with which to go on: `launch` itself, or a later one if blocks are left out.
  /// `pending` are the collectives that have been started and not awaited.
  size_t before_launch(size_t launch, std::span<const size_t> pending);

  /// How many of the `alike` rounds that are like the round before to leave out.
  int64_t before_round(int64_t alike);

  /// The time at which the stretch that the ledger has just begun starts, with all that was
  /// skipped.
  Cycles start_of(int stretch) {
    log_.catch_up(ledger_.booked(), ledger_.layer());
    return Cycles(std::llround(log_.elapsed(static_cast<size_t>(stretch)).value().cycles));
  }

  [[nodiscard]] const std::vector<CollectiveSpan>& collective_spans() const {
    return blocks_.value().spans();
  }
  [[nodiscard]] bool has_skipped() const { return has_skipped_; }

  Cycles skipped_before(Cycles simulated, const std::vector<Activity>& stretches) {
    return log_.skipped_before(simulated, stretches);
  }

  /// The time of each layer, from what the chip booked for the stretches.
  [[nodiscard]] std::vector<Activity> book(const std::vector<Activity>& stretches) const;

 private:
  /// The measurements of one loop.
  struct Sampling {
    /// The log's entries at which the stretches begin, each of `window` iterations.
    std::vector<size_t> marks;
    int64_t window = 1;
    /// The iteration that begins the next stretch, unless the loop has ended.
    std::optional<int64_t> next_mark;
    std::optional<SkipLog::Sample> steady;
  };

  bool is_steady(Sampling& sampling);
  [[nodiscard]] bool leaves_hbm_to_links() const;
  Choice skip(const Iteration& iteration, const SkipLog::Sample& sample, bool links_are_busy);
  [[nodiscard]] int64_t first_window(const Iteration& iteration) const;

  const ir::Program& program_;
  const ir::ProgramCounts& counts_;
  const ChipSpec& chip_;
  SkipPolicy policy_;
  const Ledger& ledger_;
  double least_window_cycles_ = 0;
  /// The roofline of all launches, once each.
  double round_cycles_ = 1;
  SkipLog log_;
  size_t launch_ = 0;
  Roofline roofline_;
  int64_t collectives_started_ = 0;
  /// The collectives that started last, including all that have not ended.
  std::deque<const Collective*> recent_collectives_;
  /// Whether the present launch's loops may be skipped beside those collectives.
  bool may_pause_ = false;
  bool has_skipped_ = false;

  /// By the kind of iteration, by whether it runs beside a collective and, where its time depends
  /// on addresses, by the launch.
  std::map<std::tuple<uint64_t, bool, std::optional<size_t>>, Sampling> loops_;
  /// Nothing until before_launch() is first called, since a replay of single layers needs none.
  std::optional<BlockSampler> blocks_;
  Sampling rounds_{.marks = {0}};
};

}  // namespace tpusim
