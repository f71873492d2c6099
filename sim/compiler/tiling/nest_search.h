// The search over the tilings of a matmul or a convolution.
#pragma once

#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/tiling/shortlist.h"

namespace tpusim {

/// Offers the shortlist every tiling that could get on it. With `move_once`, only those that load
/// no byte twice.
void search_nest(const MatrixTask& task, const ChipConfig& chip, const CostGuide& guide,
                 bool move_once, Shortlist& shortlist);

}  // namespace tpusim
