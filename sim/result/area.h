// A first-order model of a device's area and static power.
#pragma once

#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/config/chip_config.h"
#include "sim/config/supply.h"

namespace tpusim {

enum class DiePart : uint8_t { Mxu, Vector, Sram, Noc, MemoryInterface, Links, Other };
template <typename Value>
using PerDiePart = EnumArray<DiePart, Value, 7>;
inline constexpr PerDiePart<std::string_view> kDiePartNames{
    {"mxu", "vector", "sram", "noc", "memory_interface", "links", "other"}};

/// What a run asks of the parts whose size the chip leaves open.
struct OpenSizes {
  /// The most that an on-chip memory of unlimited capacity holds.
  Bytes on_chip_bytes;
  /// The sparsest pattern that the arrays skip under `mxu.sparsity: any`.
  Sparsity sparsity;
};

struct Die {
  /// The number of PEs in all arrays of all cores.
  int64_t pes = 0;
  /// The VMEM capacity of one core, and the arrays' pattern of sparsity, that the estimates assume.
  Bytes vmem;
  Sparsity sparsity;
  Supply supply;
  /// The factor from `energy.process` to the chip's process.
  double energy_scale = 1;
  /// The side of one core, taken as a square.
  double core_side_mm = 0;
  double reticle_mm2 = 1;
  PerDiePart<double> mm2;
  PerDiePart<double> static_watts;

  [[nodiscard]] double total_mm2() const {
    return std::accumulate(mm2.values.begin(), mm2.values.end(), 0.0);
  }
  [[nodiscard]] double total_static_watts() const {
    return std::accumulate(static_watts.values.begin(), static_watts.values.end(), 0.0);
  }
  [[nodiscard]] double reticles() const { return total_mm2() / reticle_mm2; }
};

Die estimate_die(const ChipConfig& chip, const OpenSizes& sizes);

/// A warning for each changed coefficient of area or static power that the estimate does not use.
std::vector<std::string> unused_cost_warnings(const ChipConfig& chip);

/// A warning if the device is larger than one die can be.
std::optional<std::string> reticle_warning(const Die& die);

}  // namespace tpusim
