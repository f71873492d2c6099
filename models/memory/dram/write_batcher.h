#pragma once

#include <cstdint>
#include "models/memory/dram/hbm_spec.h"

namespace tpusim {

/// Decides which way the data bus points. Turning it is slow, so writes wait until their queue is
/// full or flushed. Each turn lasts for at least as many bursts as were waiting when it began, so
/// neither side starves.
class WriteBatcher {
 public:
  explicit WriteBatcher(const HbmSpec& spec)
      : watermark_(spec.queue_depth), idle_batch_(spec.idle_write_batch) {}

  [[nodiscard]] bool writing() const { return writing_; }

  [[nodiscard]] bool wants_turn(int64_t reads, int64_t writes) const {
    if (owed_ > 0) {
      return false;
    }
    return writing_ ? reads > 0 || writes == 0
                    : flushing_ || writes >= watermark_ ||
                          (idle_batch_ > 0 && writes > idle_batch_ && reads == 0);
  }

  void turn(int64_t reads, int64_t writes) {
    writing_ = !writing_;
    owed_ = writing_ ? writes : reads;
  }

  void served(int64_t writes_left) {
    --owed_;
    flushing_ = flushing_ && writes_left > 0;
  }

  /// The present turn lasts until all that is waiting for it has been served.
  void fence(int64_t reads, int64_t writes) { owed_ = writing_ ? writes : reads; }

  void flush(int64_t writes) { flushing_ = writes > 0; }

 private:
  int64_t watermark_;
  int64_t idle_batch_;
  int64_t owed_ = 0;
  bool writing_ = false;
  bool flushing_ = false;
};

}  // namespace tpusim
