#pragma once

#include <string>
#include <vector>

#include "sim/compiler/nests/loop_nest.h"

namespace tpusim {

/// A name for each axis: its role, or z, y and x for a window's positions and kz, ky and kx for its
/// taps. Axes that would share a name are numbered, as m0 and m1, and those of size 1 get none.
std::vector<std::string> loop_names(const LoopNest& nest);

}  // namespace tpusim
