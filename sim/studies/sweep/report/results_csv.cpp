#include "sim/studies/sweep/report/sweep_result.h"

#include <cmath>

#include "sim/report/csv.h"

namespace tpusim {
namespace {

/// The cells that start a row in both of a sweep's CSV files.
std::vector<SettingValue> leading_cells(const std::string& workload,
                                        const std::vector<std::string>& settings) {
  std::vector<SettingValue> cells{workload};
  cells.insert(cells.end(), settings.begin(), settings.end());
  return cells;
}

/// The columns whose limits the point breaks, separated by spaces.
std::string broken_columns(const SweepResult& result, const SweepPoint& point) {
  std::string columns;
  for (const size_t limit : result.broken_limits(point)) {
    columns += (columns.empty() ? "" : " ") + result.limits[limit].column;
  }
  return columns;
}

}  // namespace

std::string format_results_csv(const SweepResult& result) {
  std::vector<SettingValue> headings = leading_cells("workload", result.keys);
  headings.insert(headings.end(), result.metrics.begin(), result.metrics.end());
  headings.insert(headings.end(), {"memory.fits", "error", "within_limits", "broken_limits"});
  std::string text = format_csv_row(headings);
  for (const SweepPoint& point : result.points) {
    std::vector<SettingValue> cells = leading_cells(result.workloads[point.workload], point.values);
    if (point.error.empty()) {
      const std::string broken = broken_columns(result, point);
      for (const SettingValue& figure : point.figures) {
        const auto* number = std::get_if<double>(&figure);
        cells.push_back(number != nullptr && std::isnan(*number) ? SettingValue("") : figure);
      }
      cells.insert(cells.end(), {point.fits, "", broken.empty(), broken});
    } else {
      cells.insert(cells.end(), result.metrics.size(), "");
      cells.insert(cells.end(), {"", point.error, "", ""});
    }
    text += format_csv_row(cells);
  }
  return text;
}

std::string format_point_layers_heading(const SweepResult& result) {
  std::vector<SettingValue> headings = leading_cells("workload", result.keys);
  const std::vector<SettingValue> of_layer = layer_headings();
  headings.insert(headings.end(), of_layer.begin(), of_layer.end());
  headings.emplace_back("error");
  return format_csv_row(headings);
}

std::string format_point_layers(const SweepResult& result, const SweepPoint& point,
                                std::string_view layer_rows) {
  std::vector<SettingValue> cells = leading_cells(result.workloads[point.workload], point.values);
  if (!point.error.empty()) {
    cells.insert(cells.end(), layer_headings().size(), "");
    cells.emplace_back(point.error);
    return format_csv_row(cells);
  }
  std::string start = format_csv_row(cells);
  start.back() = ',';
  std::string text;
  // A cell never holds a line end, so each line is one layer.
  for (const std::string_view row : split(layer_rows, '\n')) {
    if (!row.empty()) {
      text.append(start).append(row).append(",\n");
    }
  }
  return text;
}

}  // namespace tpusim
