// A first-order model of a device's area and static power.
#pragma once

#include <numeric>
#include <string_view>

#include "sim/config/chip_config.h"

namespace tpusim {

enum class DiePart : uint8_t { Mxu, Vector, Sram, MemoryInterface, Links, Other };
template <typename Value>
using PerDiePart = EnumArray<DiePart, Value, 6>;
inline constexpr PerDiePart<std::string_view> kDiePartNames{
    {"mxu", "vector", "sram", "memory_interface", "links", "other"}};

struct Die {
  /// The number of PEs in all arrays of all cores.
  int64_t pes = 0;
  /// The VMEM capacity of one core that the area and energy estimates assume.
  Bytes vmem;
  PerDiePart<double> mm2;
  PerDiePart<double> static_watts;

  [[nodiscard]] double total_mm2() const {
    return std::accumulate(mm2.values.begin(), mm2.values.end(), 0.0);
  }
  [[nodiscard]] double total_static_watts() const {
    return std::accumulate(static_watts.values.begin(), static_watts.values.end(), 0.0);
  }
};

/// An on-chip memory of unlimited capacity is estimated as if its capacity were `peak_use`.
Die estimate_die(const ChipConfig& chip, Bytes peak_use);

}  // namespace tpusim
