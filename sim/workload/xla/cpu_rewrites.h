#pragma once

#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

/// Throws TextError if XLA has compiled the program for a CPU, and has replaced some operator with
/// work that a TPU would not do.
void check_cpu_rewrites(const Module& module);

}  // namespace tpusim::xla
