// SCALE-Sim's configuration files as chips. docs/scalesim.md has the mapping.
#pragma once

#include <string>
#include <string_view>

#include "sim/config/chip_config.h"

namespace tpusim {

/// By the name's extension.
bool is_scalesim_config(std::string_view path);

/// The preset `textbook` with the file's array and memories. Throws InputError.
ChipConfig read_scalesim_config(const std::string& path);

}  // namespace tpusim
