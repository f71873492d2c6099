// The ways to share a task among cores.
#pragma once

#include <vector>

#include "sim/compiler/kernels/task.h"

namespace tpusim {

struct Cut {
  int64_t parts = 1;
  /// Of a loop nest: the axis, and how much of it each part but the last takes.
  size_t axis = 0;
  int64_t size = 0;

  bool operator==(const Cut&) const = default;
};

/// Cuts a task along one loop, into at most a part a core. Nothing if cores cannot share the loop.
std::optional<Cut> cut_along(const LoopNest& nest, size_t axis, int64_t cores);

/// From the most parts to one. A nest is cut along any one loop but those of k, so the sums do not
/// change. More cores only add to the list, so they need never be slower.
std::vector<Cut> possible_cuts(const Task& task, int64_t cores);

Task part_of(const Task& task, const Cut& cut, int64_t index);

}  // namespace tpusim
