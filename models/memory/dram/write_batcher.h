#pragma once

#include <cstdint>
#include "models/memory/dram/hbm_spec.h"

namespace tpusim {

/// Decides whether the data bus reads or writes. A bus turnaround is slow, so writes wait until
/// their queue is full or flushed. After a turnaround the bus serves at least as many bursts as
/// were then waiting in the new direction, so neither direction starves.
class WriteBatcher {
 public:
  explicit WriteBatcher(const HbmSpec& spec)
      : watermark_(spec.queue_depth), idle_batch_(spec.idle_write_batch) {}

  [[nodiscard]] bool writing() const { return writing_; }

  [[nodiscard]] bool wants_turn(int64_t reads, int64_t writes) const {
    if (left_in_batch_ > 0) {
      return false;
    }
    return writing_ ? reads > 0 || writes == 0
                    : flushing_ || writes >= watermark_ ||
                          (idle_batch_ > 0 && writes > idle_batch_ && reads == 0);
  }

  void turn(int64_t reads, int64_t writes) {
    writing_ = !writing_;
    left_in_batch_ = writing_ ? writes : reads;
  }

  void served(int64_t writes_left) {
    --left_in_batch_;
    flushing_ = flushing_ && writes_left > 0;
  }

  /// Keeps the current direction until all bursts now waiting in that direction have been served.
  void fence(int64_t reads, int64_t writes) { left_in_batch_ = writing_ ? writes : reads; }

  void flush(int64_t writes) { flushing_ = writes > 0; }

 private:
  int64_t watermark_;
  int64_t idle_batch_;
  int64_t left_in_batch_ = 0;
  bool writing_ = false;
  bool flushing_ = false;
};

}  // namespace tpusim
