// The controller of one pseudo-channel. It issues at most one command a clock, and jumps from each
// command to the next.
#pragma once

#include <cstdint>

#include <optional>
#include "models/memory/dram/bank_rounds.h"
#include "models/memory/dram/banks.h"
#include "models/memory/dram/refresh_timer.h"
#include "models/memory/dram/scheduler.h"
#include "models/memory/dram/statistics.h"
#include "models/memory/dram/write_batcher.h"

namespace tpusim {

class ChannelController {
 public:
  ChannelController(const HbmSpec& spec, int64_t channel, DramListener listener);

  /// Queues a burst behind those already accepted, at `arrival` or as soon afterwards as the queue
  /// has room. Returns the clock at which the burst was queued.
  int64_t accept(const DramLocation& at, bool write, int64_t arrival, BurstTally* tally);

  /// Keeps later bursts in the other direction from overtaking the queued bursts of the current
  /// direction.
  void fence() { batcher_.fence(reads_.size(), writes_.size()); }

  /// Lets the queued writes go without waiting for more.
  void flush_writes() { batcher_.flush(writes_.size()); }

  /// Issues all commands that come before `clock`. No burst may later arrive before `clock`.
  void run_until(int64_t clock);

  void drain();

  /// A lower bound on the clock at which `bursts` of the queued bursts have moved all their data.
  [[nodiscard]] int64_t soonest_end(int64_t bursts, bool write) const;

  /// When all queued bursts of one direction would have moved their data, if they followed the
  /// first without a gap. The direction must have some.
  [[nodiscard]] int64_t end_of_queue(bool write) const;

  [[nodiscard]] const DramStatistics& statistics() const { return statistics_; }

 private:
  Scheduler& serving() { return batcher_.writing() ? writes_ : reads_; }
  bool step(int64_t limit);
  bool step_among(BankRounds& rounds, bool turning, int64_t limit);
  void issue(const Choice& choice);
  void move_data(const Choice& choice);
  int64_t refresh();
  void precharge(size_t bank, int64_t clock);
  void row_changed(size_t bank);
  void send(DramOp op, size_t bank, int64_t clock, int64_t column = 0);

  int64_t channel_;
  int64_t queue_depth_;
  DramListener listener_;
  Banks banks_;
  Scheduler reads_;
  Scheduler writes_;
  WriteBatcher batcher_;
  RefreshTimer refresh_;
  /// Replaces `refresh_` under per-bank refresh.
  std::optional<BankRounds> rounds_;
  DramStatistics statistics_;
  /// The first clocks at which a burst may be accepted, and a command issued.
  int64_t accept_from_ = 0;
  int64_t issue_from_ = 0;
};

}  // namespace tpusim
