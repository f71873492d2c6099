// DRAM standards by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sim/config/chip_config.h"

namespace tpusim {

inline constexpr EnumArray<MemoryStandard, std::string_view, 8> kMemoryStandardNames{
    {"custom", "ddr3", "ddr4", "lpddr4", "lpddr5", "hbm2", "hbm2e", "hbm3"}};

/// Gives the chip one stack, or one channel, of its standard: the geometry, the timings, the way
/// to refresh, the bandwidth and the energy.
void apply_memory_standard(ChipConfig& chip);

/// Brings the bandwidth in line with the number of pins, if `keeps_pin_rate`.
void keep_pin_rate(ChipConfig& chip);

/// Whether the memory is stacked beside the die, and not on a board. A custom one is taken to be.
bool is_stacked(MemoryStandard standard);

/// What people call the off-chip memory: "HBM", or "DRAM" if it is not stacked or is ideal.
std::string_view memory_name(const ChipConfig& chip);

/// If `hbm.bandwidth` asks more than twice the standard's rate of each pin.
std::optional<std::string> pin_rate_warning(const ChipConfig& chip);

/// Throws InputError at `place` if the standard has no per-bank refresh, and the chip asks for it.
void check_refresh_mode(const ChipConfig& chip, const std::string& place);

}  // namespace tpusim
