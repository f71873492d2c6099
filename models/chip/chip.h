#pragma once

#include <vector>

#include "models/chip/activity.h"
#include "models/chip/chip_spec.h"
#include "models/chip/command.h"

namespace tpusim {

/// Builds the chip in a fresh SystemC kernel, runs every command, and returns the activity of each
/// layer. Throws std::overflow_error if the run outlasts SystemC's clock.
std::vector<Activity> run_chip(const ChipSpec& spec, CommandSource& commands);

}  // namespace tpusim
