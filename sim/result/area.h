// A first-order model of a device's area, and of the power that it draws whatever it does.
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
  /// Over all cores and arrays.
  int64_t pes = 0;
  /// Of one core, as it is costed.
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

/// A memory that is unlimited is costed at `most_held`.
Die estimate_die(const ChipConfig& chip, Bytes most_held);

}  // namespace tpusim
