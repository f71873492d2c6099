#pragma once

#include <cstdint>

namespace tpusim {

/// Times are in memory clocks.
struct DramStatistics {
  int64_t read_bursts = 0;
  int64_t write_bursts = 0;
  int64_t activates = 0;
  /// When the last data left the bus.
  int64_t last_clock = 0;
  /// The sum, over all read bursts, of the time from a burst's acceptance to the end of its data.
  int64_t read_latency_sum = 0;

  [[nodiscard]] int64_t bursts() const { return read_bursts + write_bursts; }
};

}  // namespace tpusim
