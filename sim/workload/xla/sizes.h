// Programs whose sizes vary.
#pragma once

#include "sim/workload/common/options.h"
#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

/// Gives every array a fixed shape, and takes from `options` the ones that it uses. Returns the
/// batch, if the program has one that varies. Throws InputError or TextError.
std::optional<int64_t> fix_sizes(Module& module, WorkloadOptions& options);

/// Works out every symbolic size from the shapes of the entry's parameters, and replaces each
/// instruction that takes a shape as an operand with its static form. Throws TextError.
void infer_shapes(Module& module);

inline bool is_symbolic(const Shape& shape) { return std::ranges::count(shape, kSymbolicSize) > 0; }

}  // namespace tpusim::xla
