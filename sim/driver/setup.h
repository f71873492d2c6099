#pragma once

#include "sim/compiler/compile.h"
#include "sim/driver/run_options.h"
#include "sim/result/result.h"

namespace tpusim {

/// The settings that the run used, whether the user chose them or they came from the workload and
/// the chip.
Setup describe_setup(const Compilation& compiled, const ChipConfig& chip,
                     const WorkloadOptions& shapes);

/// The kind of work, by which the nearest measurements are found.
WorkKind kind_of_work(const Compilation& compiled, const Setup& setup);

}  // namespace tpusim
