// The simulator's entry point.
#pragma once

#include <functional>

#include "models/chip/chip.h"
#include "sim/config/chip_config.h"
#include "sim/driver/run_options.h"
#include "sim/graph/graph.h"
#include "sim/result/result.h"

namespace tpusim {

struct Compilation;
struct Pass;

/// What is known of a run just before it starts.
struct RunOutline {
  std::vector<std::string_view> layer_names;
  Cycles about_cycles;
  /// Tensor names, indexed by the tensor numbers that transfers carry.
  std::vector<std::string_view> tensor_names;
};

/// Observers of a run. None changes the Result, except that probes make the run exact (no
/// fast-forward).
struct RunObservers {
  /// Called now and then with the fraction of the work that is done.
  std::function<void(double)> progress;
  Probes probes;
  std::function<void(const RunOutline&)> starting;
  /// Sees the compiler's work after each of its passes.
  std::function<void(const Pass&, const Compilation&)> after_pass;
  /// Probes see every step of a run, unless all that they want is to note these times. The time
  /// that fast-forward has skipped before each is then added to it.
  std::vector<Cycles*> timestamps;
};

/// The progress callback for part `index` of `count` equal parts of some work. Empty if `progress`
/// is empty.
std::function<void(double)> part_of(const std::function<void(double)>& progress, int64_t index,
                                    int64_t count);

/// Compiles the graph for the chip and runs it. Throws InputError if the chip cannot.
Result simulate(const Graph& graph, const ChipConfig& chip, const RunOptions& options = {},
                const RunObservers& observers = {});

/// Runs a graph of one plain matmul, and computes `values.sums` in the PE grids. `mxu.model` must
/// be one that has values.
Result simulate_values(const Graph& graph, const BlockValues& values, const ChipConfig& chip,
                       const RunOptions& options, const RunObservers& observers = {});

struct ProgramText {
  std::string text;
  std::vector<std::string> warnings;
};

/// The program that simulate() would run, as the text of a program file. Throws InputError.
ProgramText compile_to_text(const Graph& graph, const ChipConfig& chip, const RunOptions& options);

/// What simulate() would give as `memory`, without tiling or running anything.
MemoryResult plan_only(const Graph& graph, const ChipConfig& chip, const RunOptions& options);

/// Loads `options.workload` first.
Result simulate(const ChipConfig& chip, const RunOptions& options,
                const RunObservers& observers = {});

}  // namespace tpusim
