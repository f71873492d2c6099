#include "sim/studies/sweep/report/sweep_result.h"

#include "sim/report/csv.h"

namespace tpusim {

std::string format_results_csv(const SweepResult& result) {
  std::vector<SettingValue> cells{"workload"};
  cells.insert(cells.end(), result.keys.begin(), result.keys.end());
  cells.insert(cells.end(), result.metrics.begin(), result.metrics.end());
  cells.insert(cells.end(), {"memory.fits", "error"});
  const size_t columns = cells.size();
  std::string text = format_csv_row(cells);
  for (const SweepPoint& point : result.points) {
    cells = {result.workloads[point.workload]};
    cells.insert(cells.end(), point.values.begin(), point.values.end());
    if (point.error.empty()) {
      cells.insert(cells.end(), point.figures.begin(), point.figures.end());
      cells.emplace_back(point.fits);
    }
    cells.resize(columns, std::string());
    cells.back() = point.error;
    text += format_csv_row(cells);
  }
  return text;
}

}  // namespace tpusim
