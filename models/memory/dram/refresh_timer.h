#pragma once

#include <algorithm>
#include <cstdint>

namespace tpusim {

/// An all-bank refresh falls due at each multiple of tREFI, however late the last one was.
class RefreshTimer {
 public:
  explicit RefreshTimer(int64_t interval) : interval_(interval), due_(interval) {}

  [[nodiscard]] int64_t due() const { return due_; }
  void advance() { due_ += interval_; }

  /// Skips all but the last of the refreshes that fall due before `clock`.
  void skip_to(int64_t clock) { due_ = std::max(due_, (clock - 1) / interval_ * interval_); }

 private:
  int64_t interval_;
  int64_t due_;
};

}  // namespace tpusim
