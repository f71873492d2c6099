#include "models/memory/dram/scheduler.h"

#include <algorithm>
#include <utility>

namespace tpusim {
namespace {

/// Added to the rank of a row command (ACT or PRE), so that every row hit goes first.
constexpr int64_t kMissRank = int64_t{1} << 62;

}  // namespace

void Scheduler::add(size_t bank, const Burst& burst, int64_t open_row) {
  if (free_ == kNone) {
    free_ = entries_.size();
    entries_.emplace_back();
  }
  const size_t entry = std::exchange(free_, entries_[free_].younger);
  entries_[entry] = {burst, added_++};
  ++size_;

  BankQueue& queue = by_bank_[bank];
  const int64_t place = queue.size++;
  outside_bank_queues_ += place >= bank_depth_ ? 1 : 0;
  const size_t before = std::exchange(queue.youngest, entry);
  (before == kNone ? queue.oldest : entries_[before].younger) = entry;
  if (before == kNone) {
    busy_banks_.push_back(bank);
  }
  if (before == kNone ||
      (queue.op != column_op_ && burst.row == open_row && may_pass(queue, entry, place))) {
    set_next(queue, before, entry, place, open_row);
  }
}

Choice Scheduler::choose(const Banks& banks, int64_t from, bool unused_only,
                         size_t refreshing) const {
  Choice best;
  int64_t best_rank = 0;
  for (const size_t bank : busy_banks_) {
    if (bank == refreshing || (unused_only && !banks.unused(bank))) {
      continue;
    }
    const BankQueue& queue = by_bank_[bank];
    const int64_t clock = std::max(from, banks.earliest(queue.op, bank));
    if (clock < best.clock || (clock == best.clock && queue.rank < best_rank)) {
      best = {clock, queue.op, bank};
      best_rank = queue.rank;
    }
    if (queue.place > 0 && queue.hits >= hit_limit_ &&
        entries_[queue.oldest].burst.tally == nullptr) {
      if (const int64_t close = std::max(from, banks.earliest(DramOp::Precharge, bank));
          close <= clock && close <= best.clock) {
        best = {close, DramOp::Precharge, bank};
        best_rank = entries_[queue.oldest].order + kMissRank;
      }
    }
  }
  return best;
}

Burst Scheduler::take(size_t bank) {
  BankQueue& queue = by_bank_[bank];
  Entry& entry = entries_[queue.next];
  const size_t before = queue.before_next;
  queue.passes = before == kNone ? 0 : queue.passes + 1;
  (before == kNone ? queue.oldest : entries_[before].younger) = entry.younger;
  if (queue.youngest == queue.next) {
    queue.youngest = before;
  }
  entry.younger = std::exchange(free_, queue.next);
  --size_;
  ++queue.hits;
  outside_bank_queues_ -= --queue.size >= bank_depth_ ? 1 : 0;
  if (queue.oldest == kNone) {
    std::erase(busy_banks_, bank);
  } else {
    find_next(queue, before, entry.burst.row);
  }
  return entry.burst;
}

void Scheduler::row_changed(size_t bank, int64_t open_row) {
  BankQueue& queue = by_bank_[bank];
  queue.hits = 0;
  if (queue.oldest != kNone) {
    find_next(queue, kNone, open_row);
  }
}

/// Looks for a hit among the entries that are younger than `before`.
void Scheduler::find_next(BankQueue& queue, size_t before, int64_t open_row) {
  size_t entry = before == kNone ? queue.oldest : entries_[before].younger;
  for (int64_t place = before == kNone ? 0 : queue.place;
       entry != kNone && may_pass(queue, entry, place);
       before = std::exchange(entry, entries_[entry].younger), ++place) {
    if (entries_[entry].burst.row == open_row) {
      set_next(queue, before, entry, place, open_row);
      return;
    }
  }
  set_next(queue, kNone, queue.oldest, 0, open_row);
}

void Scheduler::set_next(BankQueue& queue, size_t before, size_t entry, int64_t place,
                         int64_t open_row) {
  queue.place = place;
  queue.before_next = before;
  queue.next = entry;
  queue.rank = entries_[entry].order;
  queue.op = column_op_;
  if (entries_[entry].burst.row != open_row) {
    queue.op = open_row == Banks::kClosed ? DramOp::Activate : DramOp::Precharge;
    queue.rank += kMissRank;
  }
}

}  // namespace tpusim
