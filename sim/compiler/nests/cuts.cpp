#include "sim/compiler/nests/cuts.h"

#include "models/base/integer.h"
#include "sim/compiler/nests/tile_candidates.h"

namespace tpusim {

std::optional<Cut> cut_along(const LoopNest& nest, size_t axis, int64_t cores) {
  const auto [extent, role, kind] = nest.axes[axis];
  if (role == Role::K || kind == Axis::Kind::Tap || is_group_feature(nest, axis) ||
      nest.unsplit[axis]) {
    return std::nullopt;
  }
  const int64_t size = round_up(ceil_div(extent, cores), layout_grain(nest, axis));
  return Cut{ceil_div(extent, size), axis, size};
}

}  // namespace tpusim
