// Runs each row of a SCALE-Sim topology alone, and counts cycles and accesses as SCALE-Sim does.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// `start` and `stop` are the first and last cycles of access, counted from the arrays' first cycle
/// of work. A word is one byte.
struct OperandAccesses {
  int64_t start = 0;
  int64_t stop = 0;
  int64_t words = 0;
};

struct ScaleSimLayer {
  /// Each of these two times is the index of the last cycle, as in SCALE-Sim. The first is the
  /// whole run. The second is the stalls, and the time of whole folds on ideal memory.
  int64_t with_prefetch = 0;
  int64_t total = 0;
  /// The run's `breakdown.memory`.
  int64_t stalls = 0;

  double overall_utilization = 0;
  double mapping_efficiency = 0;
  double compute_utilization = 0;
  PerPayload<OperandAccesses> sram;
  PerPayload<OperandAccesses> dram;
};

struct ScaleSimRun {
  /// One layer for each row, except that a depthwise row gives one for each channel.
  std::vector<ScaleSimLayer> layers;
  std::vector<std::string> warnings;
};

ScaleSimRun run_as_scalesim(const Graph& topology, const ChipConfig& chip,
                            const std::function<void(double)>& progress = {});

std::string format_compute_report(const ScaleSimRun& run);
std::string format_bandwidth_report(const ScaleSimRun& run);
std::string format_access_report(const ScaleSimRun& run);

}  // namespace tpusim
