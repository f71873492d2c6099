#pragma once

#include "sim/program/kernel.h"
#include "sim/program/text/line.h"

namespace tpusim::ir {

/// Reads the lines of the kernel that `opening` begins, up to its `end`. Throws Fault.
Kernel read_kernel(std::string_view name, Line& opening, Lines& lines);

}  // namespace tpusim::ir
