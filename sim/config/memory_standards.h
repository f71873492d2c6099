// DRAM standards by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sim/config/chip_config.h"

namespace tpusim {

inline constexpr EnumArray<MemoryStandard, std::string_view, 11> kMemoryStandardNames{
    {"custom", "ddr3", "ddr4", "lpddr4", "lpddr5", "gddr6", "hbm2", "hbm2e", "hbm3", "hbm3e",
     "hbm4"}};

/// Gives the chip the geometry, timings, refresh mode, pin rate and energy of its standard. If the
/// `earlier` standard was of the same kind, stacked or on a board, the chip keeps its number of
/// stacks or channels. Otherwise the chip gets a single stack or channel.
void apply_memory_standard(ChipConfig& chip, MemoryStandard earlier);

/// Adds stacks, or channels on a board, until `hbm.bandwidth` needs at most twice the standard's
/// data rate per pin, or the count reaches its limit.
void add_pins_for_bandwidth(ChipConfig& chip);

/// Whether the memory is stacked beside the die, and not on a board. A custom memory counts as
/// stacked.
bool is_stacked(MemoryStandard standard);

/// The rate of the pins over their standard's, or 1 if it is lower or the memory is custom.
double pin_overdrive(const ChipConfig& chip);

/// What people call the off-chip memory: "HBM", or "DRAM" if it is not stacked or is ideal.
std::string_view memory_name(const ChipConfig& chip);

/// A warning if `hbm.bandwidth` needs more than twice the standard's data rate per pin.
std::optional<std::string> pin_rate_warning(const ChipConfig& chip);

/// Throws InputError at `place` if the standard has no per-bank refresh, and the chip asks for it.
void check_refresh_mode(const ChipConfig& chip, const std::string& place);

}  // namespace tpusim
