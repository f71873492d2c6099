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
  /// Over all read bursts, from the acceptance of each to the end of its data.
  int64_t read_latency_sum = 0;

  [[nodiscard]] int64_t bursts() const { return read_bursts + write_bursts; }
};

}  // namespace tpusim
