// Settles each task's unit and tiling. Tasks that have the same work share their choices.
#pragma once

#include "sim/compiler/kernels/layer.h"

namespace tpusim {

/// Moves each layer that would be faster on the vector unit off the arrays.
void choose_units(std::vector<Layer>& layers, const ChipConfig& chip);

/// Takes the tiling with the best forecast. Throws InputError if a layer does not fit in VMEM, or
/// the run would take too many steps.
void choose_tilings(std::vector<Layer>& layers, const ChipConfig& chip);

/// Where a layer weighs in the whole run and is quick to simulate, tries the tiler's best few and
/// keeps the fastest. Trials use the fast models, so the choice never depends on `mxu.model` or on
/// the detail of `hbm.model`.
void autotune(std::vector<Layer>& layers, const ChipConfig& chip);

}  // namespace tpusim
