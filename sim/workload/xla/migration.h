// Programs that the Python package saved in format 1.
#pragma once

#include <optional>

#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

/// Such a program was traced with its batch multiplied by a prime, so that exactly the sizes that
/// depend on the batch have that prime as a factor. The attributes `tpusim.batch` and
/// `tpusim.batch_prime` give the two numbers. Gives the program the fixed shapes of the wanted
/// batch, or else of its own, and returns that batch. Returns nothing for any other program.
std::optional<int64_t> migrate_format_1(Module& module, std::optional<int64_t> wanted);

}  // namespace tpusim::xla
