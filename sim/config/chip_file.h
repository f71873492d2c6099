#pragma once

#include <string>

#include "sim/config/chip_config.h"

namespace tpusim {

/// Reads a preset, a chip file or the chip of a result.json, after all that it extends. The rules
/// between keys are left to check_chip, since overrides may follow.
ChipConfig read_chip(const std::string& name_or_path);

}  // namespace tpusim
