// Chips and their keys, printed for people.
#pragma once

#include <string>

#include "sim/config/chip_config.h"

namespace tpusim {

/// A chip file that sets every key, each with its description. It loads as the very same chip.
std::string chip_yaml(const ChipConfig& chip);

/// A Markdown table of every key with its default, its values and its meaning.
std::string chip_key_reference();

}  // namespace tpusim
