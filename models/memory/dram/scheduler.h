// First-ready, first-come-first-served choice among one pseudo-channel's reads, or its writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "models/memory/dram/banks.h"

namespace tpusim {

/// How far one channel is with its share of a transaction.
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

/// Pages stay open: a bank serves its oldest row hit, and turns to its oldest burst when it has
/// none. Only a few hits may pass the miss of an earlier descriptor. Refresh closes every row,
/// which bounds how long any can.
class Scheduler {
 public:
  Scheduler(DramOp column_op, const HbmSpec& spec)
      : column_op_(column_op),
        bank_depth_(spec.bank_queue_depth),
        hit_limit_(spec.row_hit_limit),
        by_bank_(static_cast<size_t>(spec.banks())) {}

  [[nodiscard]] int64_t size() const { return size_; }

  /// Those that are in no bank's own queue.
  [[nodiscard]] int64_t behind_banks() const { return behind_banks_; }

  void add(size_t bank, const Burst& burst, int64_t open_row);

  /// The command that can go first, from clock `from`. A tie goes to a row hit, then to the oldest.
  /// With `unused_only`, just the rows that were opened and not yet used take part. The bank
  /// `resting`, if there is one of that number, takes none.
  [[nodiscard]] Choice choose(const Banks& banks, int64_t from, bool unused_only,
                              size_t resting = kNone) const;

  [[nodiscard]] bool waits_for(size_t bank) const { return by_bank_[bank].oldest != kNone; }

  /// The burst for which the bank's next command is.
  [[nodiscard]] const Burst& next(size_t bank) const { return entries_[by_bank_[bank].next].burst; }

  /// Removes next(bank), a hit on the open row.
  Burst take(size_t bank);

  void row_changed(size_t bank, int64_t open_row);

 private:
  static constexpr size_t kNone = std::numeric_limits<size_t>::max();

  /// Entries form a list for each bank, in order of age, and one of those that are free.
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
    /// The lower goes first among commands that are ready together.
    int64_t rank = 0;
    /// Hits served ahead of the oldest burst.
    int64_t passes = 0;
    /// Hits since the row was opened.
    int64_t hits = 0;
    int64_t size = 0;
    /// Of `next`, from 0 for the oldest.
    int64_t place = 0;
  };

  [[nodiscard]] bool may_pass(const BankQueue& queue, size_t entry, int64_t place) const {
    return (bank_depth_ == 0 || place < bank_depth_) &&
           (queue.passes < hit_limit_ ||
            entries_[entry].burst.tally == entries_[queue.oldest].burst.tally);
  }
  void aim(BankQueue& queue, size_t before, size_t entry, int64_t place, int64_t open_row);
  void find_next(BankQueue& queue, size_t before, int64_t open_row);

  DramOp column_op_;
  int64_t bank_depth_;
  int64_t hit_limit_;
  int64_t behind_banks_ = 0;
  std::vector<Entry> entries_;
  size_t free_ = kNone;
  std::vector<BankQueue> by_bank_;
  std::vector<size_t> busy_banks_;
  int64_t size_ = 0;
  int64_t added_ = 0;
};

}  // namespace tpusim
