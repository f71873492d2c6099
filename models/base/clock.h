#pragma once

#include <stdexcept>

#include "models/base/integer.h"
#include "models/base/units.h"

namespace tpusim {

/// Converts between cycles and simulated time. The period need not be a whole number of
/// picoseconds: each edge is rounded on its own, so no error builds up.
class Clock {
 public:
  explicit Clock(Hertz frequency)
      : frequency_(frequency),
        megahertz_(frequency.count() % kMillion == 0 ? frequency.count() / kMillion : 0) {}

  [[nodiscard]] Hertz frequency() const { return frequency_; }

  /// The time of the edge that begins `cycle`. Throws std::overflow_error past 2^62 ps, 53 days.
  [[nodiscard]] Picoseconds edge(Cycles cycle) const {
    const Int128 time = megahertz_ > 0 && std::abs(cycle.count()) < kMillion * kMillion
                            ? cycle.count() * kMillion / megahertz_
                            : Int128{cycle.count()} * kPicosecondsPerSecond / frequency_.count();
    if (time > Int128{1} << 62) {
      throw std::overflow_error("the simulated time exceeds 53 days");
    }
    return Picoseconds(static_cast<int64_t>(time));
  }

  /// The first cycle that begins at or after `time`; also a duration in cycles, rounded up.
  [[nodiscard]] Cycles cycle_at(Picoseconds time) const {
    if (int64_t product = 0; megahertz_ > 0 && time.count() >= 0 &&
                             !__builtin_mul_overflow(time.count(), megahertz_, &product)) {
      return Cycles(ceil_div(product, kMillion));
    }
    const Int128 scaled = Int128{time.count()} * frequency_.count();
    return Cycles(
        static_cast<int64_t>((scaled + kPicosecondsPerSecond - 1) / kPicosecondsPerSecond));
  }

  [[nodiscard]] Cycles cycles_of(Latency latency) const {
    return latency.in_cycles ? Cycles(latency.count) : cycle_at(Picoseconds(latency.count));
  }

 private:
  static constexpr int64_t kMillion = 1'000'000;

  Hertz frequency_;
  /// The frequency if it is a whole number of MHz, or else 0. Such a clock seldom needs a division
  /// of 128 bits, which is slow.
  int64_t megahertz_;
};

}  // namespace tpusim
