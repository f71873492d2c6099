// Slices: the chips that one torus of links joins.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include "sim/config/chip_config.h"

namespace tpusim {

inline constexpr int64_t kMaxDevices = 65536;

/// The sides of the most nearly cubic torus of `chips` chips, shortest first. If possible, the
/// torus is built of whole blocks in which every row has a wraparound link.
std::vector<int64_t> torus_sides(int64_t chips, const LinkSpec& link);

/// The torus's sides as `link.slice` gives them, if it is set. Throws InputError at `place`.
std::vector<int64_t> slice_sides(const ChipConfig& chip, const std::string& place = "link.slice");

/// The number of devices in the chip's slice, or nothing if `link.slice` is empty.
std::optional<int64_t> slice_devices(const ChipConfig& chip);

/// The text of a chip file for a slice name such as "v5e-256", or nothing if `name` does not have
/// the form of a slice name. Throws InputError at `place` if no slice has that size.
std::optional<std::string> slice_file(const std::string& name, const std::string& place);

}  // namespace tpusim
