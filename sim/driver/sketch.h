// A quick estimate of a run's time and memory. It guides the search for a job's mesh and recipe,
// and is never reported.
#pragma once

#include <vector>

#include "sim/config/chip_config.h"
#include "sim/driver/run_options.h"
#include "sim/graph/graph.h"

namespace tpusim {

struct Estimate {
  double seconds = 0;
  double peak_bytes = 0;
  /// The device's share of the weights, which no recipe lowers.
  double fixed_bytes = 0;
  /// What a host's devices offload.
  double host_bytes = 0;
};

/// Stands for a workload by two copies of it that have only a few of its repeated blocks. The
/// difference between the two is what each further block adds.
class Sketch {
 public:
  explicit Sketch(Graph graph);

  /// The options must leave the planner no choice. Throws InputError.
  [[nodiscard]] Estimate estimate(const ChipConfig& chip, const RunOptions& options) const;

 private:
  /// The second, if there is one, has one block more than the first.
  std::vector<Graph> graphs_;
  /// The blocks that the first lacks.
  size_t left_out_ = 0;
};

}  // namespace tpusim
