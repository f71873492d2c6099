#pragma once

#include <vector>

#include "tools/tpusim/subcommand.h"

namespace tpusim {

/// In the order of the help.
std::vector<Subcommand> all_commands();

/// Describes all the others.
Subcommand completion_command();

}  // namespace tpusim
