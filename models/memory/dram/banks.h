// The banks of one pseudo-channel: which rows are open, and when each command may come next.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "models/memory/dram/timing_table.h"

namespace tpusim {

/// Banks are numbered consecutively across all bank groups.
class Banks {
 public:
  static constexpr int64_t kClosed = -1;

  explicit Banks(const HbmSpec& spec)
      : timing_(spec),
        per_group_(static_cast<size_t>(spec.banks_per_group)),
        groups_(static_cast<size_t>(spec.bank_groups)) {
    for (size_t bank = 0; bank < groups_.size() * per_group_; ++bank) {
      banks_.push_back({.group = bank / per_group_});
    }
  }

  [[nodiscard]] const TimingTable& timing() const { return timing_; }
  [[nodiscard]] size_t size() const { return banks_.size(); }
  [[nodiscard]] size_t index(const DramLocation& at) const {
    return static_cast<size_t>(at.group) * per_group_ + static_cast<size_t>(at.bank);
  }
  [[nodiscard]] DramLocation location(size_t bank) const {
    return {.group = static_cast<int64_t>(bank / per_group_),
            .bank = static_cast<int64_t>(bank % per_group_),
            .row = open_row(bank)};
  }
  [[nodiscard]] int64_t open_row(size_t bank) const { return banks_[bank].row; }

  /// Whether the bank's row was opened and has yet to be read or written.
  [[nodiscard]] bool unused(size_t bank) const { return banks_[bank].unused; }
  [[nodiscard]] bool any_unused() const { return unused_ > 0; }

  [[nodiscard]] int64_t earliest(DramOp op, size_t bank) const {
    const Bank& state = banks_[bank];
    return std::max(std::max(state.ready[op], groups_[state.group][op]), channel_[op]);
  }

  void activate(size_t bank, int64_t row, int64_t clock) {
    hold_back(DramOp::Activate, bank, clock);
    banks_[bank].row = row;
    banks_[bank].unused = true;
    ++unused_;
    std::shift_left(windows_.begin(), windows_.end(), 1);
    windows_.back() = clock + timing_.faw;
    channel_[DramOp::Activate] = std::max(channel_[DramOp::Activate], windows_.front());
  }

  void access(DramOp op, size_t bank, int64_t clock) {
    hold_back(op, bank, clock);
    unused_ -= banks_[bank].unused ? 1 : 0;
    banks_[bank].unused = false;
  }

  void precharge(size_t bank, int64_t clock) {
    hold_back(DramOp::Precharge, bank, clock);
    banks_[bank].row = kClosed;
  }

  void refresh(size_t bank, int64_t clock) { hold_back(DramOp::Refresh, bank, clock); }

 private:
  struct Bank {
    ClocksByOp ready{};
    size_t group = 0;
    int64_t row = kClosed;
    bool unused = false;
  };

  void hold_back(DramOp op, size_t bank, int64_t clock) {
    const auto apply = [&](ClocksByOp& ready, DramScope scope) {
      const ClocksByOp& gaps = timing_.gaps[op][scope];
#pragma GCC unroll 5
      for (uint8_t index = 0; index <= static_cast<uint8_t>(DramOp::Refresh); ++index) {
        const DramOp next{index};
        ready[next] = std::max(ready[next], clock + gaps[next]);
      }
    };
    apply(banks_[bank].ready, DramScope::Bank);
    apply(groups_[banks_[bank].group], DramScope::Group);
    apply(channel_, DramScope::Channel);
  }

  TimingTable timing_;
  size_t per_group_;
  std::vector<Bank> banks_;
  std::vector<ClocksByOp> groups_;
  ClocksByOp channel_{};
  /// When the tFAW of each of the last four activates ends, oldest first.
  std::array<int64_t, 4> windows_{};
  int64_t unused_ = 0;
};

}  // namespace tpusim
