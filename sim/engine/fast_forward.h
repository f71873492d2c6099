// Decides what a run may leave out. A loop is steady once two stretches of as many iterations have
// taken the same time on the simulated chip. That holds for any repeat in a kernel, for a series of
// identical blocks of launches, and for the rounds of a program.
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
#include "sim/engine/core_stream.h"
#include "sim/engine/engine.h"
#include "sim/engine/skip_log.h"

namespace tpusim {

/// How sure fast-forward must be before it skips.
struct SkipPolicy {
  enum class Pauses : uint8_t { Never, IfHbmHasTime, Always };

  /// Two stretches agree if their times are within this ratio.
  double tolerance;
  /// The DRAM refreshes that a sample spans, so that one more or less does not decide its time.
  double refreshes_in_window;
  /// The least steps in a window of a launch that is the whole run, and so has no others to even
  /// out its error. They fall with the square of the launch's share of the run.
  double steps_of_whole_run;
  /// Two blocks whose launches differ by more than this may agree in their sums by chance, so the
  /// sample then takes more blocks.
  double unevenness_of_two;
  /// When a loop is skipped beside a collective.
  Pauses pauses;
};

/// For a chip on which no transfers contend, so that steady stretches take exactly the same time.
inline constexpr SkipPolicy kExactSkips{1e-12, 0, 2000, 0.005, SkipPolicy::Pauses::Never};
inline constexpr SkipPolicy kCarefulSkips{0.001, 16, 2000, 0.005, SkipPolicy::Pauses::IfHbmHasTime};
inline constexpr SkipPolicy kCoarseSkips{0.02, 2, 50, 0.1, SkipPolicy::Pauses::Always};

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

  /// The launches to leave out from this one on, if any. `pending` are the collectives that have
  /// been started and not awaited.
  std::optional<RepeatedBlocks> before_launch(size_t launch, std::span<const size_t> pending);

  /// How many of the `alike` rounds that are like the round before to leave out.
  int64_t before_round(int64_t alike);

  /// The time at which the stretch that the ledger has just begun starts, with all that was
  /// skipped.
  Cycles start_of(int stretch) {
    log_.catch_up(ledger_.booked(), ledger_.layer());
    return Cycles(std::llround(log_.elapsed(static_cast<size_t>(stretch)).value().cycles));
  }

  [[nodiscard]] const CollectiveSchedule& schedule() const { return schedule_; }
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
  [[nodiscard]] bool links_are_steady(const RepeatedBlocks& blocks,
                                      const SkipLog::Sample& sample) const;

  const ir::Program& program_;
  const ir::ProgramCounts& counts_;
  const ChipSpec& chip_;
  SkipPolicy policy_;
  const Ledger& ledger_;
  CollectiveSchedule schedule_;
  std::vector<RepeatedBlocks> repeats_;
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
  size_t next_repeat_ = 0;
  Sampling blocks_;
  /// The end of the last sample of blocks that was judged.
  size_t judged_until_ = 0;
  Sampling rounds_{.marks = {0}};
};

}  // namespace tpusim
