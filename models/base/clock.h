#pragma once

#include <stdexcept>

#include "models/base/integer.h"
#include "models/base/units.h"

namespace tpusim {

/// Converts between cycles and simulated time. The period need not be a whole number of
/// picoseconds: each edge is rounded on its own, so no error builds up.
class Clock {
 public:
  explicit Clock(Hertz frequency) : frequency_(frequency) {}

  [[nodiscard]] Hertz frequency() const { return frequency_; }

  /// The time of the edge that begins `cycle`. Throws std::overflow_error past 2^62 ps, 53 days.
  [[nodiscard]] Picoseconds edge(Cycles cycle) const {
    const Int128 time = Int128{cycle.count()} * kPicosecondsPerSecond / frequency_.count();
    if (time > Int128{1} << 62) {
      throw std::overflow_error("the simulated time exceeds 53 days");
    }
    return Picoseconds(static_cast<int64_t>(time));
  }

  /// The first cycle that begins at or after `time`; also a duration in cycles, rounded up.
  [[nodiscard]] Cycles cycle_at(Picoseconds time) const {
    const Int128 scaled = Int128{time.count()} * frequency_.count();
    return Cycles(
        static_cast<int64_t>((scaled + kPicosecondsPerSecond - 1) / kPicosecondsPerSecond));
  }

  [[nodiscard]] Cycles cycles_of(Latency latency) const {
    return latency.in_cycles ? Cycles(latency.count) : cycle_at(Picoseconds(latency.count));
  }

 private:
  Hertz frequency_;
};

}  // namespace tpusim
