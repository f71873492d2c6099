#include "sim/result/metrics.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tpusim {
namespace {

Cycles useful_cycles(const Cost& cost) {
  return std::min(Cycles(std::llround(cost.mxu_utilization * cost.cycles.real())),
                  cost.breakdown[Cause::Matrix]);
}

std::vector<Metric<Cost>> make_waterfall_metrics() {
  std::vector<Metric<Cost>> table{
      {"padding", "cycles",
       "`breakdown.matrix` less `useful`: PEs multiply padding, lack work or repeat a pass",
       [](const Cost& cost) { return padding_cycles(cost).count(); }}};
  for (size_t i = 0; i < kCauseNames.values.size(); ++i) {
    if (static_cast<Cause>(i) != Cause::Matrix) {
      table.push_back({std::string(kCauseNames.values[i]), "cycles", kCauseDefinitions.values[i],
                       [i](const Cost& cost) { return cost.breakdown.values[i].count(); }});
    }
  }
  table.push_back({"useful", "cycles",
                   "what the MXUs' useful MACs would take at peak, to the nearest cycle",
                   [](const Cost& cost) { return useful_cycles(cost).count(); }});
  return table;
}

}  // namespace

Cycles padding_cycles(const Cost& cost) {
  return cost.breakdown[Cause::Matrix] - useful_cycles(cost);
}

Metrics<Cost> waterfall_metrics() {
  static const std::vector<Metric<Cost>> table = make_waterfall_metrics();
  return table;
}

}  // namespace tpusim
