// What the chip reports about the cycles that it ran.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "models/base/enum_array.h"
#include "models/base/units.h"
#include "models/chip/accesses.h"
#include "models/memory/dram/dram_counts.h"

namespace tpusim {

/// The resources whose busy cycles are counted.
enum class Unit : uint8_t { Mxu, Vector, Hbm, Link, OnChip, Host };
template <typename Value>
using PerUnit = EnumArray<Unit, Value, 6>;
inline constexpr PerUnit<std::string_view> kUnitNames{
    {"mxu", "vector", "hbm", "link", "on_chip", "host"}};

/// What an HBM transfer carries.
enum class Traffic : uint8_t { Weights, Activations, KvCache, WriteBack, Collectives };
template <typename Value>
using PerTraffic = EnumArray<Traffic, Value, 5>;

/// Cycles spent waiting for HBM, divided in two ways: by what was awaited, and into latency and
/// bandwidth.
struct MemoryStalls {
  PerTraffic<Cycles> awaiting;
  Cycles latency;
  Cycles bandwidth;

  MemoryStalls& operator+=(const MemoryStalls& other);
};

/// The time of the collectives that share a Collective::group.
struct CollectiveTime {
  /// From the start of each collective on its channel to its end.
  Cycles busy;
  /// The cycles in which the first core computed nothing, and waited for one of the collectives.
  Cycles awaited;
};

/// What the chip did for one layer. A layer's time ends when its commands have finished or the next
/// layer begins to compute, whichever is first. Its accesses and its VMEM follow from the program
/// alone, so run_chip() leaves them for its caller to fill in.
struct Activity {
  Cycles cycles;
  PerUnit<Cycles> busy;
  /// The cycles in which the first core computed nothing, and waited for an HBM transfer. These and
  /// CollectiveTime::awaited are counted only under Probes::watches_waits.
  MemoryStalls waits;
  /// The cycles in which the first core's arrays took no operands, and loaded their stationary
  /// ones.
  Cycles weight_load;
  /// Indexed by Collective::group.
  std::vector<CollectiveTime> collectives;
  /// The bytes that crossed HBM's bus during these cycles, for whichever layer.
  double hbm_bytes_moved = 0;
  /// The bytes of the collectives that were queued during these cycles, and the bytes that the
  /// links sent. Only fast-forward reads these two, to see whether the links keep pace.
  double link_bytes_queued = 0;
  double link_bytes_sent = 0;
  Accesses accesses;
  DramCounts dram;
  Bytes vmem_peak_bytes;

  /// Adds the activity of a layer that runs after this one.
  void append(const Activity& later);
};

}  // namespace tpusim
