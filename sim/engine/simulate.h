// The simulator's entry point.
#pragma once

#include <functional>

#include "sim/config/chip_config.h"
#include "sim/engine/result.h"
#include "sim/engine/run_options.h"
#include "sim/workload/graph.h"

namespace tpusim {

/// Ways to watch a run. None of them changes its Result.
struct RunObservers {
  /// Called now and then with the fraction of the work that is done.
  std::function<void(double)> progress;
};

/// Compiles the graph for the chip and runs it. Throws InputError if the chip cannot.
Result simulate(Graph graph, const ChipConfig& chip, const RunOptions& options = {},
                const RunObservers& observers = {});

/// Loads `options.workload` first.
Result simulate(const ChipConfig& chip, const RunOptions& options,
                const RunObservers& observers = {});

}  // namespace tpusim
