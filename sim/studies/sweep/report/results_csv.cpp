#include "sim/studies/sweep/report/sweep_result.h"

#include "sim/report/csv.h"

namespace tpusim {

std::string format_results_csv(const SweepResult& result) {
  std::vector<SettingValue> headings{"workload"};
  headings.insert(headings.end(), result.keys.begin(), result.keys.end());
  headings.insert(headings.end(), result.metrics.begin(), result.metrics.end());
  headings.insert(headings.end(), {"memory.fits", "error", "within_limits"});
  std::string text = format_csv_row(headings);
  for (const SweepPoint& point : result.points) {
    std::vector<SettingValue> cells{result.workloads[point.workload]};
    cells.insert(cells.end(), point.values.begin(), point.values.end());
    if (point.error.empty()) {
      cells.insert(cells.end(), point.figures.begin(), point.figures.end());
      cells.insert(cells.end(), {point.fits, "", result.within_limits(point)});
    } else {
      cells.insert(cells.end(), result.metrics.size(), "");
      cells.insert(cells.end(), {"", point.error, ""});
    }
    text += format_csv_row(cells);
  }
  return text;
}

}  // namespace tpusim
