// What the chip reports about the cycles that it ran.
#pragma once

#include <cstdint>
#include <numeric>
#include <string_view>

#include "models/base/enum_array.h"
#include "models/base/units.h"
#include "models/chip/accesses.h"
#include "models/memory/dram/dram_counts.h"

namespace tpusim {

/// Each cycle goes to the first of these that holds.
enum class Cause : uint8_t { Matrix, FillDrain, Vector, Memory, Interconnect, Launch };
template <typename Value>
using PerCause = EnumArray<Cause, Value, 6>;
inline constexpr PerCause<std::string_view> kCauseNames{
    {"matrix", "fill_drain", "vector", "memory", "interconnect", "launch"}};

enum class Unit : uint8_t { Mxu, Vector, Hbm, Link };
template <typename Value>
using PerUnit = EnumArray<Unit, Value, 4>;
inline constexpr PerUnit<std::string_view> kUnitNames{{"mxu", "vector", "hbm", "link"}};

/// The cycles of Cause::Memory, split in two ways.
struct MemoryStalls {
  PerPayload<Cycles> awaiting;
  Cycles latency;
  Cycles bandwidth;
};

/// What happened while one layer was the oldest unfinished one.
struct Activity {
  PerCause<Cycles> breakdown;
  PerUnit<Cycles> busy;
  MemoryStalls memory_stalls;
  Accesses accesses;
  DramCounts dram;
  Bytes vmem_peak_bytes;

  [[nodiscard]] Cycles cycles() const {
    return std::accumulate(breakdown.values.begin(), breakdown.values.end(), Cycles(0));
  }

  /// Becomes the activity of this layer followed by another.
  void append(const Activity& later);
};

}  // namespace tpusim
