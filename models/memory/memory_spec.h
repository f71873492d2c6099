#pragma once

#include <cstdint>

#include "models/numerics/units.h"

namespace tpusim {

/// The on-chip memory of one core. It holds operand tiles and the accumulators.
struct VmemSpec {
  Bytes capacity{16 << 20};
  /// Of each of its three ports: to the DMA engine, the matrix units and the vector unit.
  PortBandwidth bandwidth{4096};
};

struct DmaSpec {
  /// From accepting a descriptor to its first request.
  Picoseconds setup;
  /// Descriptors in flight.
  int64_t outstanding = 8;
};

enum class HbmModel : uint8_t { Transfer, Ideal };

struct HbmSpec {
  HbmModel model = HbmModel::Transfer;
  Bytes capacity{int64_t{16} << 30};
  /// The peak of all channels together.
  BytesPerSecond bandwidth{450'000'000'000};
  int64_t channels = 16;
  /// Consecutive bytes that one channel holds.
  Bytes interleave{256};
  /// From a request to its first data.
  Picoseconds latency{28'000};
  /// Every `refresh_interval` a channel stops for `refresh_time`.
  Picoseconds refresh_interval{3'900'000};
  Picoseconds refresh_time{350'000};
};

}  // namespace tpusim
