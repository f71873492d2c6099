// The instruction sets that the clocked grid is compiled for. All give the same bits.
#pragma once

#include <string_view>
#include <vector>

namespace tpusim {

/// Those that this host can run, the widest first.
std::vector<std::string_view> simd_targets();

/// Grids made from now on use this one of simd_targets() instead of the widest.
void use_simd_target(std::string_view name);

}  // namespace tpusim
