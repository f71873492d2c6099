// First-ready, first-come-first-served choice among one pseudo-channel's reads, or its writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "models/memory/dram/banks.h"

namespace tpusim {

/// One channel's progress with its share of a transaction.
struct BurstTally {
  int64_t queued = 0;
  int64_t data_end = 0;
};

struct Burst {
  int64_t row = 0;
  int64_t column = 0;
  int64_t accepted = 0;
  /// Optional.
  BurstTally* tally = nullptr;
};

struct Choice {
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  int64_t clock = kNever;
  DramOp op = DramOp::Activate;
  size_t bank = 0;
};

/// An open-page policy: a bank serves its oldest row hit, or its oldest burst if it has no hit.
/// Only `row_hit_limit` hits may overtake a miss of an earlier descriptor. Refresh closes every
/// row, which bounds how long hits of any descriptor can delay a miss.
class Scheduler {
 public:
  Scheduler(DramOp column_op, const HbmSpec& spec)
      : column_op_(column_op),
        bank_depth_(spec.bank_queue_depth),
        hit_limit_(spec.row_hit_limit),
        by_bank_(static_cast<size_t>(spec.banks())) {}

  [[nodiscard]] int64_t size() const { return size_; }

  /// The number of queued bursts that have not yet entered their bank's own queue.
  [[nodiscard]] int64_t outside_bank_queues() const { return outside_bank_queues_; }

  void add(size_t bank, const Burst& burst, int64_t open_row);

  /// The command that can issue soonest, at or after clock `from`. A tie goes to a row hit, and
  /// then to the oldest burst. With `unused_only`, only rows that have been opened and not yet used
  /// are considered. The bank `refreshing`, if there is such a bank, is left out.
  [[nodiscard]] Choice choose(const Banks& banks, int64_t from, bool unused_only,
                              size_t refreshing = kNone) const;

  [[nodiscard]] bool waits_for(size_t bank) const { return by_bank_[bank].oldest != kNone; }

  /// The burst that the bank's next command serves.
  [[nodiscard]] const Burst& next(size_t bank) const { return entries_[by_bank_[bank].next].burst; }

  /// Removes and returns next(bank), which must be a hit on the open row.
  Burst take(size_t bank);

  void row_changed(size_t bank, int64_t open_row);

 private:
  static constexpr size_t kNone = std::numeric_limits<size_t>::max();

  /// Entries are linked into one list for each bank, oldest first, and into a free list.
  struct Entry {
    Burst burst;
    int64_t order = 0;
    size_t younger = kNone;
  };

  struct BankQueue {
    size_t oldest = kNone;
    size_t youngest = kNone;
    size_t next = kNone;
    size_t before_next = kNone;
    DramOp op = DramOp::Activate;
    /// Among commands that are ready in the same clock, the lowest rank goes first.
    int64_t rank = 0;
    /// Hits served ahead of the oldest burst.
    int64_t passes = 0;
    /// Hits since the row was opened.
    int64_t hits = 0;
    int64_t size = 0;
    /// The position of `next` in the bank's list, where the oldest is 0.
    int64_t place = 0;
  };

  [[nodiscard]] bool may_pass(const BankQueue& queue, size_t entry, int64_t place) const {
    return (bank_depth_ == 0 || place < bank_depth_) &&
           (queue.passes < hit_limit_ ||
            entries_[entry].burst.tally == entries_[queue.oldest].burst.tally);
  }
  void set_next(BankQueue& queue, size_t before, size_t entry, int64_t place, int64_t open_row);
  void find_next(BankQueue& queue, size_t before, int64_t open_row);

  DramOp column_op_;
  int64_t bank_depth_;
  int64_t hit_limit_;
  int64_t outside_bank_queues_ = 0;
  std::vector<Entry> entries_;
  size_t free_ = kNone;
  std::vector<BankQueue> by_bank_;
  std::vector<size_t> busy_banks_;
  int64_t size_ = 0;
  int64_t added_ = 0;
};

}  // namespace tpusim
