// How cores in lockstep divide a loop nest: along any of its loops, as a GPU's grid of thread
// blocks does.
#pragma once

#include <vector>

#include "models/chip/chip_spec.h"
#include "sim/compiler/nests/cuts.h"

namespace tpusim {

/// Whether cores in lockstep may divide the axis.
bool may_divide(const LoopNest& nest, size_t axis);

/// The cut whose parts have these extents.
Cut make_grid(const LoopNest& nest, const AxisValues& sizes);

/// The few grids with the least estimated time. There are too many to tile each.
std::vector<Cut> promising_grids(const LoopNest& nest, const ChipSpec& chip);

}  // namespace tpusim
