// What can be known to be wrong with a sweep before it runs. Both add to its warnings.
#pragma once

#include "sim/studies/sweep/sweep.h"

namespace tpusim {

/// Throws InputError if a workload fixes an option that an axis sweeps.
void check_overrides(Sweep& sweep);

/// Throws the InputError of the workload's first point, unless there is a point at which its
/// settings agree and it loads.
void check_workload(Sweep& sweep, size_t workload);

}  // namespace tpusim
