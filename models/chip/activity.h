// What the chip reports about the cycles that it ran.
#pragma once

#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "models/base/enum_array.h"
#include "models/base/integer.h"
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

/// The causes, with that of memory told apart by what would shorten it.
enum class Wait : uint8_t {
  Matrix,
  FillDrain,
  Vector,
  HbmBandwidth,
  HbmLatency,
  OnChipCopy,
  Interconnect,
  Launch
};
template <typename Value>
using PerWait = EnumArray<Wait, Value, 8>;

PerCause<Cycles> by_cause(const PerWait<Cycles>& waits);

/// Scales the parts so that they add up to `total`, or leaves them if all are 0. The first is
/// rounded up.
template <size_t Size>
std::array<Cycles, Size> apportion(std::array<Cycles, Size> parts, Cycles total) {
  const int64_t whole = std::accumulate(parts.begin(), parts.end(), Cycles(0)).count();
  Int128 so_far = 0;
  Cycles given;
  for (size_t i = 0; whole > 0 && i < Size; ++i) {
    so_far += parts[i].count();
    parts[i] = Cycles(static_cast<int64_t>((so_far * total.count() + whole - 1) / whole)) - given;
    given += parts[i];
  }
  return parts;
}

enum class Unit : uint8_t { Mxu, Vector, Hbm, Link, OnChip };
template <typename Value>
using PerUnit = EnumArray<Unit, Value, 5>;
inline constexpr PerUnit<std::string_view> kUnitNames{{"mxu", "vector", "hbm", "link", "on_chip"}};

/// The cycles of Cause::Memory, split in two ways.
struct MemoryStalls {
  PerPayload<Cycles> awaiting;
  Cycles latency;
  Cycles bandwidth;
};

/// A layer's time lasts until its commands have finished, or the next layer begins to compute. Its
/// accesses are those of its own commands, whenever they ran.
struct Activity {
  /// The mean over the cores that take part.
  PerCause<Cycles> breakdown;
  /// Each of those cores' own.
  std::vector<PerCause<Cycles>> cores;
  /// The same cycles, on the chain of commands that decided when the run ended.
  PerWait<Cycles> critical_path;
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
