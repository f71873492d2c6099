// Finds the iterations of a repeat that differ only in their addresses, without running them.
#pragma once

#include "sim/program/kernel.h"

namespace tpusim::ir {

struct AlikeIterations {
  /// The number of consecutive iterations, starting with the current one, that differ only in their
  /// addresses. At least 1.
  int64_t count = 1;
  /// A hash of the guards' outcomes and the inner repeats' bounds. Iterations of one repeat that
  /// have the same pattern issue the same commands. The hash is not valid if `count` is 1.
  uint64_t pattern = 0;
};

/// Examines the repeat at `position` in the kernel's code, which is nested inside `depth` other
/// repeats and has `left` iterations to go. `counters` holds the current counters of the enclosing
/// repeats and of this repeat.
AlikeIterations find_alike_iterations(const Kernel& kernel, size_t position, size_t depth,
                                      const Counters& counters, int64_t left);

}  // namespace tpusim::ir
