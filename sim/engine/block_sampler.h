// Decides when the rest of a series of alike blocks can be left out. The run jumps to the last
// launch of the series that computes, from a launch of the same role, so it finds the chip in the
// state that it needs. The sample is counted back from the launch that the chip has reached:
//
//   block        0         1         2           3         79
//   simulated  | a b c d | a b c d | a b c     |         |       d |
//   sample           | c d   a b | c d   a b |
//   skipped                                d   | a b c d | a b c
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/chip/ledger.h"
#include "sim/engine/repeats.h"
#include "sim/engine/skip_log.h"
#include "sim/engine/skip_policy.h"

namespace tpusim {

class BlockSampler {
 public:
  /// A sample must span `least_cycles`.
  BlockSampler(const ir::Program& program, const ir::ProgramCounts& counts, const ChipSpec& chip,
               const SkipPolicy& policy, double least_cycles, const Ledger& ledger, SkipLog& log);

  /// As FastForward::before_launch(). The launches that it leaves out are booked in the log.
  size_t before_launch(size_t launch, std::span<const size_t> pending);
  void begin_round();

  [[nodiscard]] const std::vector<CollectiveSpan>& spans() const { return spans_; }

 private:
  /// The launches at which consecutive blocks begin, and then the launch at which the last ends.
  using Blocks = std::span<const size_t>;

  /// The time and the weight of all launches of one role in some blocks.
  struct RoleSum {
    ActivitySum time;
    double weight = 0;
  };

  [[nodiscard]] const BlockSeries& series() const { return repeats_.series[series_]; }
  [[nodiscard]] size_t mark(size_t launch) const { return marks_[launch - series().begin]; }
  [[nodiscard]] std::vector<size_t> finished_blocks();
  [[nodiscard]] SkipLog::Sample sample_of(Blocks blocks) const;
  [[nodiscard]] double cycles_of(Blocks blocks) const;
  [[nodiscard]] double pace_of(Blocks blocks) const;
  [[nodiscard]] std::vector<RoleSum> sum_roles(Blocks blocks) const;
  [[nodiscard]] std::optional<Blocks> find_steady(Blocks finished) const;
  [[nodiscard]] bool is_even(Blocks blocks) const;
  [[nodiscard]] bool links_are_steady(Blocks blocks, std::span<const size_t> pending) const;
  void book(Blocks sample, size_t begin);

  const ir::Program& program_;
  SkipPolicy policy_;
  double least_cycles_;
  const Ledger& ledger_;
  SkipLog& log_;
  Repeats repeats_;
  std::vector<CollectiveSpan> spans_;

  size_t series_ = 0;
  /// For each launch of the series that has begun, its first entry in the log.
  std::vector<size_t> marks_;
  /// The size that `marks_` had when the series was last judged.
  size_t judged_ = 0;
};

}  // namespace tpusim
