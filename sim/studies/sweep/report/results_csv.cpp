#include "sim/studies/sweep/report/sweep_result.h"

#include "sim/report/csv.h"
#include "sim/result/metrics.h"

namespace tpusim {

std::string format_results_csv(const SweepResult& result) {
  const auto older =
      static_cast<std::ptrdiff_t>(std::min(format_1_cost_metrics(), result.metrics.size()));
  const auto row = [&](const std::string& workload, const std::vector<std::string>& values,
                       std::vector<SettingValue> cells, const SettingValue& fits,
                       const std::string& error, const SettingValue& within) {
    cells.resize(result.metrics.size(), std::string());
    cells.push_back(within);
    cells.insert(cells.begin() + older, {fits, error});
    cells.insert(cells.begin(), values.begin(), values.end());
    cells.emplace(cells.begin(), workload);
    return format_csv_row(cells);
  };
  std::string text = row("workload", result.keys, {result.metrics.begin(), result.metrics.end()},
                         "memory.fits", "error", "within_limits");
  for (const SweepPoint& point : result.points) {
    const bool ran = point.error.empty();
    text += row(result.workloads[point.workload], point.values,
                ran ? point.figures : std::vector<SettingValue>(),
                ran ? SettingValue(point.fits) : std::string(), point.error,
                ran ? SettingValue(result.within_limits(point)) : std::string());
  }
  return text;
}

}  // namespace tpusim
