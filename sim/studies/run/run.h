// One run, with the traces, the advice and the files that may be asked of it.
#pragma once

#include <optional>
#include <string>

#include "sim/driver/option_table.h"
#include "sim/report/vcd.h"
#include "sim/result/result.h"

namespace tpusim {

struct RunOutputs {
  /// The path of a trace of the units, for Perfetto.
  std::optional<std::string> timeline;
  /// The path of a trace of the requests to HBM.
  std::optional<std::string> dram_trace;
  /// The compiler pass after which the graph is printed to standard error.
  std::optional<std::string> dump_after;
  /// The folder for result.json, layers.csv and report.html.
  std::optional<std::string> folder;
  /// Whether to simulate a handful of changes too, and rank them.
  bool advise = false;
  /// The path of the waveforms of one core. They need the clocked models, which they turn on.
  std::optional<std::string> vcd;
  VcdOptions vcd_options;
  int64_t vcd_core = 0;
};

/// Simulates a workload, or replays a program file, behind a progress bar, and writes the outputs.
/// Throws InputError.
Result run_workload(const RunRequest& request, const RunOutputs& outputs);

/// For the terminal: the summary, the meshes that were tried and the advice.
std::string format_run(const Result& result);

}  // namespace tpusim
