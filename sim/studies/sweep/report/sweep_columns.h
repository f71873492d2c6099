// The figures of a sweep's point, and the limits that a user sets on them.
#pragma once

#include <limits>
#include <string>

#include "sim/result/metrics.h"

namespace tpusim {

/// The cost of the whole run, then the figures that describe the device and the workload.
Metrics<Result> sweep_metrics();

/// A limit on one column. A value equal to `min` or `max` is within it.
struct SweepLimit {
  /// A numeric column: one of sweep_metrics(), or a swept key.
  std::string column;
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  /// The limit as text: "watts at most 75".
  std::string text;
};

}  // namespace tpusim
