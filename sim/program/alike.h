// Finds the iterations of a repeat that differ only in their addresses, without running them.
#pragma once

#include "sim/program/kernel.h"

namespace tpusim::ir {

struct AlikeIterations {
  /// From the present iteration on; at least 1.
  int64_t count = 1;
  /// A hash of the guards' outcomes and the inner repeats' bounds. Iterations of one repeat that
  /// have the same pattern issue the same commands. It means nothing if `count` is 1.
  uint64_t pattern = 0;
};

/// The repeat stands at `position` in the code, inside `depth` others, and has `left` iterations to
/// go. `counters` holds its counter and theirs.
AlikeIterations find_alike_iterations(const Kernel& kernel, size_t position, size_t depth,
                                      const Counters& counters, int64_t left);

}  // namespace tpusim::ir
