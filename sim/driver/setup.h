#pragma once

#include "sim/compiler/compile.h"
#include "sim/driver/run_options.h"
#include "sim/result/result.h"

namespace tpusim {

/// What ran, whether the user chose it or left it to the workload and the chip.
Setup describe_setup(const Compilation& compiled, const ChipConfig& chip,
                     const WorkloadOptions& shapes);

}  // namespace tpusim
