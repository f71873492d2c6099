// Per-bank refresh. Each bank is refreshed once in a round of tREFI, in any order, while the others
// go on working.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "models/memory/dram/scheduler.h"

namespace tpusim {

class BankRounds {
 public:
  BankRounds(int64_t refi, size_t banks)
      : banks_(banks),
        interval_(std::max<int64_t>(1, refi / std::ssize(banks_))),
        due_(interval_) {}

  [[nodiscard]] int64_t due() const { return due_; }
  /// The bank that has been chosen for the next refresh, or the number of banks if none has.
  [[nodiscard]] size_t refreshing() const { return refreshing_; }
  [[nodiscard]] bool has_chosen() const { return refreshing_ < banks_.size(); }

  void used(size_t bank, int64_t clock) { banks_[bank].used = clock; }

  /// Chooses the next bank to refresh: of the banks with no queued burst, the most recently used,
  /// because a sequential stream returns to that bank last. If every bank has queued bursts, the
  /// refresh is postponed, by at most kMaxPostponed intervals.
  void choose(const Banks& state, const Scheduler& queue, int64_t clock) {
    const bool overdue = clock >= due_ + kMaxPostponed * interval_;
    for (size_t bank = 0; bank < banks_.size(); ++bank) {
      if (!banks_[bank].refreshed && !state.unused(bank) && (overdue || !queue.waits_for(bank)) &&
          (!has_chosen() || banks_[bank].used > banks_[refreshing_].used)) {
        refreshing_ = bank;
      }
    }
  }

  /// Records that the chosen bank has been refreshed, and returns whether that ended the round.
  bool refreshed() {
    banks_[refreshing_].refreshed = true;
    refreshing_ = banks_.size();
    due_ += interval_;
    if (!std::ranges::all_of(banks_, &Bank::refreshed)) {
      return false;
    }
    for (Bank& bank : banks_) {
      bank.refreshed = false;
    }
    return true;
  }

  /// Skips all but the last two whole rounds before `clock`.
  void skip_to(int64_t clock) {
    const int64_t round = interval_ * std::ssize(banks_);
    due_ += std::max<int64_t>(0, (clock - due_) / round - 2) * round;
  }

 private:
  static constexpr int64_t kMaxPostponed = 8;

  struct Bank {
    int64_t used = 0;
    bool refreshed = false;
  };

  std::vector<Bank> banks_;
  int64_t interval_;
  int64_t due_;
  size_t refreshing_ = banks_.size();
};

}  // namespace tpusim
