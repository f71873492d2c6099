// Settles each layer's tiling.
#pragma once

#include <vector>

#include "sim/compiler/tiling/tiling.h"

namespace tpusim {

/// A tiling for each task. Tasks of one shape share theirs. Where a layer weighs in the whole
/// run and is quick to simulate, the tiler's best few are tried on the fast models and the fastest
/// is kept, so the choice never depends on `mxu.model` or on the detail of `hbm.model`.
/// A task that is faster on the vector unit loses its loop nest.
/// Throws InputError if a layer does not fit in VMEM, or the run would take too many steps.
std::vector<Tiling> tune(std::vector<Task>& tasks, const ChipConfig& chip);

}  // namespace tpusim
