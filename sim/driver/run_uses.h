#pragma once

#include <set>

#include "sim/compiler/compile.h"
#include "sim/config/unused_keys.h"

namespace tpusim {

/// The kinds of work that the program does not have, as far as its commands tell.
std::set<Use> lacking_uses(const ir::Program& program);

/// The kinds of work that the compiled run does not have. `chip` is as the user gave it.
std::set<Use> lacking_uses(const Compilation& compiled, const ChipConfig& chip);

}  // namespace tpusim
