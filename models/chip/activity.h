// What the chip reports about the cycles that it ran.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

#include "models/base/enum_array.h"
#include "models/base/integer.h"
#include "models/base/units.h"
#include "models/chip/accesses.h"
#include "models/memory/dram/dram_counts.h"

namespace tpusim {

/// Why a cycle was spent. Each cycle is booked to the first cause in this list that applies.
enum class Cause : uint8_t { Matrix, FillDrain, Vector, Memory, Interconnect, Launch };
template <typename Value>
using PerCause = EnumArray<Cause, Value, 6>;
inline constexpr PerCause<std::string_view> kCauseNames{
    {"matrix", "fill_drain", "vector", "memory", "interconnect", "launch"}};

/// The same as Cause, but with Cause::Memory divided by the resource that would shorten the wait.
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

constexpr Cause cause_of(Wait wait) {
  using enum Cause;
  constexpr PerWait<Cause> kCauses{
      {Matrix, FillDrain, Vector, Memory, Memory, Memory, Interconnect, Launch}};
  return kCauses[wait];
}

PerCause<Cycles> by_cause(const PerWait<Cycles>& waits);

/// Scales the parts so that they add up to `total`, or leaves them if all are 0. Running sums are
/// rounded up, so the first part is never rounded down.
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

/// The resources whose busy cycles are counted. Each has a row in kUnits, in this order.
enum class Unit : uint8_t { Mxu, Vector, Hbm, Link, OnChip };

struct UnitRow {
  std::string_view name;
  /// What a compute unit's busy cycles are booked as. If several compute units are busy, the first
  /// row wins. The memories and links have none, since only a wait for them is booked.
  std::optional<Wait> booked_as;
};

/// Busy arrays are first booked as filling or draining, since only a finished block tells in which
/// cycles its operands entered. Ledger::streamed() then moves those cycles to Cause::Matrix.
inline constexpr auto kUnits = std::to_array<UnitRow>({
    {"mxu", Wait::FillDrain},
    {"vector", Wait::Vector},
    {"hbm"},
    {"link"},
    {"on_chip"},
});

template <typename Value>
using PerUnit = EnumArray<Unit, Value, kUnits.size()>;

inline constexpr PerUnit<std::string_view> kUnitNames = [] {
  PerUnit<std::string_view> names;
  for (size_t unit = 0; unit < kUnits.size(); ++unit) {
    names.values[unit] = kUnits[unit].name;
  }
  return names;
}();

/// The cycles of Cause::Memory, divided in two ways: by the payload awaited, and into latency and
/// bandwidth.
struct MemoryStalls {
  PerPayload<Cycles> awaiting;
  Cycles latency;
  Cycles bandwidth;
};

/// What the chip did for one layer. A layer's time ends when its commands have finished or the next
/// layer begins to compute, whichever is first. Its accesses and its VMEM follow from the program
/// alone, so run_chip() leaves them for its caller to fill in.
struct Activity {
  /// Cycles by cause, as the mean over the cores that run the layer.
  PerCause<Cycles> breakdown;
  /// Cycles by cause for each core that runs the layer.
  std::vector<PerCause<Cycles>> cores;
  /// The layer's cycles again, divided by what the critical path was waiting for.
  PerWait<Cycles> critical_path;
  PerUnit<Cycles> busy;
  MemoryStalls memory_stalls;
  Accesses accesses;
  DramCounts dram;
  Bytes vmem_peak_bytes;

  [[nodiscard]] Cycles cycles() const {
    return std::accumulate(breakdown.values.begin(), breakdown.values.end(), Cycles(0));
  }

  /// Adds the activity of a layer that runs after this one.
  void append(const Activity& later);
};

}  // namespace tpusim
