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
  /// The bandwidth of each of VMEM's three ports: to the DMA engine, the matrix units and the
  /// vector unit.
  PortBandwidth bandwidth{4096};
  /// All zero for a unified VMEM. Otherwise, the parts of `capacity` that hold only weights, only
  /// activations and only sums; each operand of the matrix units then has a port of its own.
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
  /// The read port and the write port work at the same time.
  PortBandwidth read_bandwidth{2048};
  PortBandwidth write_bandwidth{1024};
};

struct DmaSpec {
  /// The time from accepting a descriptor to making its first request.
  Picoseconds setup;
  /// The most descriptors that one engine has in flight.
  int64_t outstanding = 8;
  /// The bandwidth of a port to HBM that carries only the given payload, or 0 for no such limit.
  PerPayload<PortBandwidth> ports{};
};

}  // namespace tpusim
