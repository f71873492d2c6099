// Makes a run fit in HBM through the options that the user left open. They are tried in the order
// that a practitioner would use: recomputation, then flash attention, then sharding.
#pragma once

#include "sim/compiler/compile.h"
#include "sim/driver/run_options.h"
#include "sim/result/result.h"
#include "sim/support/error.h"

namespace tpusim {

struct Plan {
  /// The run, compiled as far as its memory plan with the chosen options. If no choice fits, the
  /// compilation has none of the options whose only purpose is to save memory.
  Compilation compiled;
  MemoryResult memory;

  [[nodiscard]] const CompileOptions& options() const { return compiled.options; }
};

/// `options` must not ask for `--mesh auto`. Throws InputError.
Plan plan_run(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
              const BlockValues& values = {});

/// The footprint of a compilation, beside the capacity of the chip.
MemoryResult memory_result(const Compilation& compiled);

/// Runs `body`, and turns an arithmetic overflow into an InputError that names the workload.
template <typename Body>
auto blaming_overflow(const Graph& graph, Body body) {
  try {
    return body();
  } catch (const std::overflow_error& error) {
    throw InputError(graph.name, std::string(error.what()) + "; make the workload smaller");
  }
}

}  // namespace tpusim
