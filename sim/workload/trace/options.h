// How --seq, --image-size, --phase and --dim reach a trace: each replaces a top-level variable.
#pragma once

#include "sim/workload/common/options.h"
#include "sim/workload/trace/scope.h"

namespace tpusim::trace {

/// Defines the trace's `vars` in `top`. Refuses an option that has no variable.
void define_top_variables(std::span<const YamlNode> vars, std::span<const ShapeOption> options,
                          Scope& top);

/// Once the trace is read, refuses an option whose variable it never used.
void check_options_were_used(const Trace& trace, std::span<const ShapeOption> options);

}  // namespace tpusim::trace
