// A finished sweep, and the reports on it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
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
  /// The value of each of SweepResult::keys, as `--set` accepts it. Empty where the point does not
  /// set the key.
  std::vector<std::string> values;
  /// The error that kept the point from running; empty if it ran. The fields below are valid only
  /// if the point ran.
  std::string error;
  /// The value of each of SweepResult::metrics.
  std::vector<SettingValue> figures;
  /// One device's share of a step's examples, since the figures are for one device.
  double examples_per_step = 1;
  int64_t pes = 0;
  int64_t vmem_bytes = 0;
  /// Whether the run fits in HBM.
  bool fits = true;
};

/// An axis of the sweep: the keys that vary together, and the number of steps.
struct SweepAxis {
  /// Positions in SweepResult::keys.
  std::vector<size_t> keys;
  size_t steps = 1;
  /// Whether every value is a number or a quantity, so that the steps have an order.
  bool is_ordered = false;
};

struct SweepResult {
  std::string description;
  /// The swept keys and options, in the file's order.
  std::vector<std::string> keys;
  std::vector<SweepAxis> axes;
  /// The workloads' labels, which are all different.
  std::vector<std::string> workloads;
  /// The keys of sweep_columns().
  std::vector<std::string> metrics;
  std::vector<SweepLimit> limits;
  std::optional<SweepSearch> search;
  /// For a search, the position of each of its designs in the grid of all designs, in rising order.
  std::vector<size_t> searched;
  /// Whether `best` was chosen because the sweep file names no compiler.
  bool compiles_with_best = false;
  /// The points, workload by workload. Every workload has the same designs in the same order, with
  /// the last axis varying fastest, so point i has design i % designs().
  std::vector<SweepPoint> points;
  /// The settings that no axis varies, each as "key = value".
  std::vector<std::string> fixed;

  [[nodiscard]] size_t designs() const { return points.size() / workloads.size(); }

  /// The number of designs that the axes span, of which a search runs only some.
  [[nodiscard]] size_t grid_size() const {
    size_t count = 1;
    for (const SweepAxis& axis : axes) {
      count *= axis.steps;
    }
    return count;
  }

  [[nodiscard]] const SettingValue& cell(const SweepPoint& point, std::string_view metric) const {
    return point.figures.at(
        static_cast<size_t>(std::ranges::find(metrics, metric) - metrics.begin()));
  }
  /// A numeric figure, such as "seconds", of a point that ran.
  [[nodiscard]] double figure(const SweepPoint& point, std::string_view metric) const {
    const SettingValue& value = cell(point, metric);
    const auto* whole = std::get_if<int64_t>(&value);
    return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(value);
  }

  /// The value of a numeric column, which may be a swept key, at a point that ran. It is NaN where
  /// the workload has no such figure, as for a rate of tokens if it has no tokens.
  [[nodiscard]] double column(const SweepPoint& point, const std::string& name) const {
    const auto key = static_cast<size_t>(std::ranges::find(keys, name) - keys.begin());
    const double value =
        key < keys.size() ? parse_real(point.values[key], "") : figure(point, name);
    return value == 0 && name.starts_with("tokens_per") ? std::nan("") : value;
  }

  /// The positions in `limits` of the limits that the point breaks. The point must have run.
  [[nodiscard]] std::vector<size_t> broken_limits(const SweepPoint& point) const {
    std::vector<size_t> broken;
    for (size_t i = 0; i < limits.size(); ++i) {
      if (limits[i].excess(column(point, limits[i].column)) > 0) {
        broken.push_back(i);
      }
    }
    return broken;
  }
};

/// One row for each point: `workload`, the swept keys, the metrics, `memory.fits`, `error`,
/// `within_limits` and `broken_limits`.
std::string format_results_csv(const SweepResult& result);

/// The first line of results-layers.csv: `workload`, the swept keys, the headings of layers.csv and
/// `error`.
std::string format_point_layers_heading(const SweepResult& result);

/// A point's lines of results-layers.csv, made from its `layer_rows` of layers.csv. A point that
/// did not run has one line, with its error.
std::string format_point_layers(const SweepResult& result, const SweepPoint& point,
                                std::string_view layer_rows);

/// Whether the sweep times a whole job on several machines.
bool compares_machines(const SweepResult& sweep);

/// For a sweep that compares machines: each point's batch, times, cost and limit, the fastest
/// first.
std::string format_machines(const SweepResult& sweep, size_t workload);

/// The range of the points' errors on their nearest measurements, in one sentence.
std::string describe_errors(const SweepResult& sweep);

/// A search's goal, and how much of the grid it ran, in one sentence.
std::string describe_search(const SweepResult& sweep);

/// The text of a sweep's report.html.
std::string format_sweep_page(const SweepResult& sweep);

/// The terminal's summary: the best designs and the Pareto fronts, for each workload and across all
/// of them. Its length is bounded, however large the sweep, and no line has more than 100
/// characters.
std::string format_sweep_summary(const SweepResult& sweep);

}  // namespace tpusim
