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
  /// The bank that is about to be refreshed, or a number past the last.
  [[nodiscard]] size_t resting() const { return resting_; }
  [[nodiscard]] bool has_chosen() const { return resting_ < banks_.size(); }

  void used(size_t bank, int64_t clock) { banks_[bank].used = clock; }

  /// Of the banks for which nothing waits, the last used is the one that a stream needs latest. If
  /// there is none, the refresh is put off, as far as it may be.
  void choose(const Banks& state, const Scheduler& queue, int64_t clock) {
    const bool overdue = clock >= due_ + kMostPostponed * interval_;
    for (size_t bank = 0; bank < banks_.size(); ++bank) {
      if (!banks_[bank].refreshed && !state.unused(bank) && (overdue || !queue.waits_for(bank)) &&
          (!has_chosen() || banks_[bank].used > banks_[resting_].used)) {
        resting_ = bank;
      }
    }
  }

  /// Returns whether the round has ended.
  bool refreshed() {
    banks_[resting_].refreshed = true;
    resting_ = banks_.size();
    due_ += interval_;
    if (!std::ranges::all_of(banks_, &Bank::refreshed)) {
      return false;
    }
    for (Bank& bank : banks_) {
      bank.refreshed = false;
    }
    return true;
  }

  /// Passes over all but the last two of the whole rounds before `clock`.
  void skip_to(int64_t clock) {
    const int64_t round = interval_ * std::ssize(banks_);
    due_ += std::max<int64_t>(0, (clock - due_) / round - 2) * round;
  }

 private:
  static constexpr int64_t kMostPostponed = 8;

  struct Bank {
    int64_t used = 0;
    bool refreshed = false;
  };

  std::vector<Bank> banks_;
  int64_t interval_;
  int64_t due_;
  size_t resting_ = banks_.size();
};

}  // namespace tpusim
