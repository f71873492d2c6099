#include "sim/studies/sweep/report/sweep_columns.h"

#include <algorithm>
#include <vector>

namespace tpusim {
namespace {

std::vector<Metric<Result>> make_sweep_metrics() {
  std::vector<Metric<Result>> table;
  for (const Metric<Cost>& metric : cost_metrics()) {
    table.push_back({metric.key, metric.unit, metric.definition,
                     [&metric](const Result& result) { return metric.get(result.total); }});
  }
  table.insert(
      table.end(),
      {{"pes", "PEs", "processing elements, over all arrays",
        [](const Result& result) { return plain(result.die.pes); }},
       {"area_mm2", "mm2", "an estimate for one device",
        [](const Result& result) { return plain(result.die.total_mm2()); }},
       *std::ranges::find(run_metrics(), "tokens_per_second", &Metric<Result>::key),
       {"peak_bytes", "bytes", "the most that HBM holds at once",
        [](const Result& result) { return plain(result.memory.peak_bytes); }},
       {"total_energy_joules", "J", "an estimate of the energy, dynamic and static together",
        [](const Result& result) {
          return plain(result.total.energy_joules + result.total.static_energy_joules);
        }}});
  return table;
}

}  // namespace

Metrics<Result> sweep_metrics() {
  static const std::vector<Metric<Result>> table = make_sweep_metrics();
  return table;
}

}  // namespace tpusim
