#pragma once

#include <cstdint>
#include <optional>

#include <algorithm>
#include "models/base/units.h"
#include "models/memory/copy.h"
#include "models/memory/room.h"

namespace tpusim {

/// The on-chip memory of one core. It holds operand tiles and the accumulators.
struct VmemSpec {
  Bytes capacity{16 << 20};
  /// The bandwidth of each of VMEM's ports: to the DMA engines, to the matrix units, and for the
  /// vector unit's loads and its stores. What a port moves in a cycle is a word.
  PortBandwidth bandwidth{4096};
  /// All zero for a unified VMEM. Otherwise, the parts of `capacity` that hold only weights, only
  /// activations and only sums; each operand of the matrix units then has a port of its own.
  PerPayload<Bytes> buffers{};
  /// Consecutive words lie in consecutive banks, and a bank reads or writes one word a cycle.
  int64_t banks = 8;

  /// The words that a port may have asked for and not yet used.
  static constexpr int64_t kPortDepth = 4;

  [[nodiscard]] int64_t ports() const { return has_buffers() ? 5 : 4; }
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

  bool operator==(const VmemSpec&) const = default;
};

/// On-chip memory that the cores share. They reach it by DMA, as they do HBM.
struct CmemSpec {
  Bytes capacity;
  /// The read port and the write port work at the same time.
  PortBandwidth read_bandwidth{2048};
  PortBandwidth write_bandwidth{1024};

  bool operator==(const CmemSpec&) const = default;
};

/// The way to DRAM of an accelerator that sits beside a processor: over the system's bus, and
/// through its cache.
struct BusSpec {
  /// The most that one request carries, or 0 B if there is no such bus.
  Bytes request;
  /// The requests that are in flight at a time, for loads and again for stores.
  int64_t requests = 16;
  Bytes cache;
  /// The time for which a request is in flight, if the cache has its data and if not.
  Picoseconds hit;
  Picoseconds miss;
  /// The cache holds all of the program's tensors, since the processor has just written them.
  bool is_warm = false;

  /// The time for which a transfer keeps all requests of its direction in flight. No request spans
  /// two runs.
  [[nodiscard]] double picoseconds(const AccessPattern& pattern, bool hits) const {
    if (request == Bytes(0)) {
      return 0;
    }
    return real(pattern.runs()) * real(ceil_div(pattern.run.count(), request.count())) *
           (hits ? hit : miss).real() / real(requests);
  }

  bool operator==(const BusSpec&) const = default;
};

struct DmaSpec {
  /// The time from accepting a descriptor to making its first request.
  Picoseconds setup;
  /// The most descriptors that one engine has in flight.
  int64_t outstanding = 8;
  /// The bandwidth of a port to HBM that carries only the given payload, or 0 for no such limit.
  PerPayload<PortBandwidth> ports{};
  BusSpec bus;
  /// The cache that transfers to and from HBM pass through, as a GPU's pass through its L2.
  std::optional<CmemSpec> cache;

  bool operator==(const DmaSpec&) const = default;
};

}  // namespace tpusim
