// A finished sweep, and the reports on it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sim/studies/sweep/report/sweep_columns.h"
#include "sim/support/text.h"

namespace tpusim {

struct SweepPoint {
  /// A position in SweepResult::workloads.
  size_t workload = 0;
  /// One for each of SweepResult::keys, as `--set` accepts it. Empty where the point leaves it out.
  std::vector<std::string> values;
  /// Why the point has no figures; empty if it ran. What follows holds only if it did.
  std::string error;
  /// One for each of SweepResult::metrics.
  std::vector<SettingValue> figures;
  /// One device's share of them, since the figures are those of one device.
  double examples_per_step = 1;
  int64_t pes = 0;
  int64_t vmem_bytes = 0;
  /// In HBM.
  bool fits = true;
};

/// Keys that move together.
struct SweepAxis {
  /// Positions in SweepResult::keys.
  std::vector<size_t> keys;
  size_t steps = 1;
};

struct SweepResult {
  std::string description;
  /// The swept keys and options, in the file's order.
  std::vector<std::string> keys;
  std::vector<SweepAxis> axes;
  /// Each one's label, which no other shares.
  std::vector<std::string> workloads;
  /// The keys of sweep_metrics().
  std::vector<std::string> metrics;
  std::vector<SweepLimit> limits;
  /// The file names no compiler, and `best` was chosen.
  bool compiles_with_best = false;
  /// Workload by workload, each with the same designs in the same order, the last axis moving
  /// fastest: point i has design i % designs().
  std::vector<SweepPoint> points;
  /// What no axis varies, as "key = value".
  std::vector<std::string> fixed;

  [[nodiscard]] size_t designs() const { return points.size() / workloads.size(); }

  /// A numeric figure, such as "seconds", of a point that ran.
  [[nodiscard]] double figure(const SweepPoint& point, std::string_view metric) const {
    const SettingValue& value =
        point.figures.at(static_cast<size_t>(std::ranges::find(metrics, metric) - metrics.begin()));
    const auto* whole = std::get_if<int64_t>(&value);
    return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(value);
  }

  /// Of a point that ran.
  [[nodiscard]] bool within_limits(const SweepPoint& point) const {
    return std::ranges::all_of(limits, [&](const SweepLimit& limit) {
      const auto key = static_cast<size_t>(std::ranges::find(keys, limit.column) - keys.begin());
      const double value =
          key < keys.size() ? parse_real(point.values[key], "") : figure(point, limit.column);
      return value >= limit.min && value <= limit.max;
    });
  }
};

/// One row for each point: `workload`, the swept keys, the metrics, `memory.fits`, `error` and
/// `within_limits`.
std::string format_results_csv(const SweepResult& result);

/// The text of a sweep's report.html.
std::string format_sweep_page(const SweepResult& sweep);

/// For the terminal: the best designs and the Pareto fronts, for each workload and across them.
/// Its length has a limit, however large the sweep.
std::string format_sweep_summary(const SweepResult& sweep);

}  // namespace tpusim
