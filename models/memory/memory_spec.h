#pragma once

#include <cstdint>

#include "models/base/units.h"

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

}  // namespace tpusim
