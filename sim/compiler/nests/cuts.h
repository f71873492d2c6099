// A division of work among cores.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "sim/compiler/nests/loop_nest.h"

namespace tpusim {

struct Cut {
  int64_t parts = 1;
  /// For a loop nest: the axis that is cut, and the extent along it of every part but the last.
  size_t axis = 0;
  int64_t size = 0;
  /// Set for cores in lockstep, which may divide any loops: a part's extent along each axis.
  std::optional<AxisValues> grid;

  /// The half-open range of the axis that part `index` of the nest covers.
  [[nodiscard]] std::pair<int64_t, int64_t> range(const LoopNest& nest, int64_t index) const {
    return {index * size, std::min(nest.axes[axis].extent, (index + 1) * size)};
  }
  bool operator==(const Cut&) const = default;
};

/// Cuts a nest along one loop into at most `cores` parts. Nothing if cores cannot share the loop.
/// A reduction (k) loop is never cut, so the sums do not depend on the number of cores.
std::optional<Cut> cut_along(const LoopNest& nest, size_t axis, int64_t cores);

}  // namespace tpusim
