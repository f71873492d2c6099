// The rows of a topology, each run alone, and counted as SCALE-Sim counts.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// The cycles are the first and the last, counted from the arrays' first. A word is a byte.
struct OperandAccesses {
  int64_t start = 0;
  int64_t stop = 0;
  int64_t words = 0;
};

struct ScaleSimLayer {
  /// Each is the index of the last cycle.
  int64_t with_prefetch = 0;
  int64_t total = 0;
  int64_t stall_free = 0;

  double overall_utilization = 0;
  double mapping_efficiency = 0;
  double compute_utilization = 0;
  PerPayload<OperandAccesses> sram;
  PerPayload<OperandAccesses> dram;
};

struct ScaleSimRun {
  /// A depthwise row is a layer for each channel.
  std::vector<ScaleSimLayer> layers;
  std::vector<std::string> warnings;
};

ScaleSimRun run_as_scalesim(const Graph& topology, const ChipConfig& chip,
                            const std::function<void(double)>& progress = {});

std::string format_compute_report(const ScaleSimRun& run);
std::string format_bandwidth_report(const ScaleSimRun& run);
std::string format_access_report(const ScaleSimRun& run);

}  // namespace tpusim
