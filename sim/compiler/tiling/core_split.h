// The ways to share a task among cores.
#pragma once

#include <vector>

#include "sim/compiler/kernels/task.h"

namespace tpusim {

struct Cut {
  int64_t parts = 1;
  /// For a loop nest: the axis that is cut, and the extent along it of every part but the last.
  size_t axis = 0;
  int64_t size = 0;

  bool operator==(const Cut&) const = default;
};

/// Cuts a task along one loop, into at most a part a core. Nothing if cores cannot share the loop.
std::optional<Cut> cut_along(const LoopNest& nest, size_t axis, int64_t cores);

/// The possible cuts of a task, from the most parts down to one. A loop nest is cut along any one
/// loop except the reduction (k) loops, so the sums do not change. More cores only add cuts to the
/// list, so more cores need never be slower.
std::vector<Cut> possible_cuts(const Task& task, int64_t cores);

Task part_of(const Task& task, const Cut& cut, int64_t index);

}  // namespace tpusim
