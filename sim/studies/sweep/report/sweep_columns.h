// The figures of a sweep's point, and the limits and the goal that a user sets on them.
#pragma once

#include <limits>
#include <span>
#include <string>

#include "sim/result/metrics.h"

namespace tpusim {

/// The cost of the whole run, then the figures that describe the device and the workload.
Metrics<Result> sweep_metrics();

struct SweepColumn {
  std::string key;
  std::string_view unit;
  std::string_view definition;
};

/// The columns of sweep_metrics(), and then those of serving_metrics() if the sweep serves.
std::vector<SweepColumn> sweep_columns(bool serves);

/// A limit on one column. A value equal to `min` or `max` is within it.
struct SweepLimit {
  /// A numeric column: one of sweep_columns(), or a swept key.
  std::string column;
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  /// The limit as text: "watts at most 75".
  std::string text;

  /// By how much a value breaks the limit, as a share of the two: above 0 if it does, and never
  /// above 1. A value that is NaN, since the point has no such figure, keeps the limit.
  [[nodiscard]] double excess(double value) const;
};

struct SweepSearch {
  /// A numeric column, as for a limit.
  std::string column;
  bool maximizes = false;
  /// The most points that the search may use.
  size_t points = 0;
  uint64_t seed = 1;
};

/// The mean over workloads of the column that a search optimises, leaving out NaN. It is NaN if all
/// values are.
double mean_of_column(std::span<const double> values, bool is_geometric);

}  // namespace tpusim
