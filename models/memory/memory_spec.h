#pragma once

#include <cstdint>

#include <algorithm>
#include "models/base/units.h"
#include "models/memory/copy.h"
#include "models/memory/room.h"

namespace tpusim {

/// The on-chip memory of one core. It holds operand tiles and the accumulators.
struct VmemSpec {
  Bytes capacity{16 << 20};
  /// Of each of its three ports: to the DMA engine, the matrix units and the vector unit.
  PortBandwidth bandwidth{4096};
  /// All zero, or the parts of `capacity` that hold only weights, only activations and only sums.
  /// Each operand of the matrix units then has a port of its own.
  PerPayload<Bytes> buffers{};

  [[nodiscard]] bool has_buffers() const { return std::ranges::min(buffers.values) > Bytes(0); }
  [[nodiscard]] Room room() const {
    return has_buffers() ? Room{buffers} : Room::undivided(capacity);
  }
  [[nodiscard]] Payload buffer_of(Payload payload) const {
    return has_buffers() ? payload : Payload();
  }
  [[nodiscard]] Room room_for(Payload payload, Bytes bytes) const {
    Room room;
    room.of[buffer_of(payload)] = bytes;
    return room;
  }
};

/// On-chip memory that the cores share. They reach it by DMA, as they do HBM.
struct CmemSpec {
  Bytes capacity;
  /// The two ports work at once.
  PortBandwidth read_bandwidth{2048};
  PortBandwidth write_bandwidth{1024};
};

struct DmaSpec {
  /// From accepting a descriptor to its first request.
  Picoseconds setup;
  /// Descriptors in flight.
  int64_t outstanding = 8;
  /// Of a port to HBM that carries only that payload; 0 for no limit of its own.
  PerPayload<PortBandwidth> ports{};
};

}  // namespace tpusim
