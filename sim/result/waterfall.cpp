// The waterfall: the cycles that a run takes beyond what the arrays would need at their peak,
// divided among the causes on the critical path. Useful matrix work that overlaps another unit's
// work is subtracted from that unit's loss.
#include "sim/result/metrics.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "models/base/integer.h"

namespace tpusim {
namespace {

Cycles useful_cycles(const Cost& cost) {
  return std::min(Cycles(std::llround(cost.mxu_utilization * cost.cycles.real())),
                  cost.breakdown[Cause::Matrix]);
}

/// The cycles lost to each cause. The entry for Cause::Matrix holds the cycles lost to padding.
PerCause<Cycles> losses(const Cost& cost) {
  PerCause<Cycles> path = by_cause(cost.critical_path);
  const Cycles padding = padding_cycles(cost);
  const Cycles launch = std::exchange(path[Cause::Launch], {});
  path[Cause::Matrix] = {};
  PerCause<Cycles> lost{
      apportion(path.values, cost.cycles - useful_cycles(cost) - padding - launch)};
  lost[Cause::Matrix] = padding;
  lost[Cause::Launch] = launch;
  return lost;
}

std::vector<Metric<Cost>> make_waterfall_metrics() {
  std::vector<Metric<Cost>> table;
  for (size_t i = 0; i < kCauseNames.values.size(); ++i) {
    table.push_back({std::string(kCauseNames.values[i]), "cycles", kCauseDefinitions.values[i],
                     [i](const Cost& cost) { return losses(cost).values[i].count(); }});
  }
  table.front().key = "padding";
  table.front().definition =
      "the part of `critical_path.matrix` in which PEs multiply padding, lack work or repeat a "
      "pass";
  table.push_back({"useful", "cycles",
                   "what the MXUs' useful MACs would take at peak, to the nearest cycle",
                   [](const Cost& cost) { return useful_cycles(cost).count(); }});
  return table;
}

}  // namespace

Cycles padding_cycles(const Cost& cost) {
  const Cycles fed = cost.breakdown[Cause::Matrix];
  const Cycles on_path = cost.critical_path[Wait::Matrix];
  const Cycles useful = useful_cycles(cost);
  // The critical path may hold more matrix cycles than the mean core has, or only some of them.
  return on_path >= fed ? on_path - useful
                        : Cycles(mul_div(on_path.count(), (fed - useful).count(), fed.count()));
}

Metrics<Cost> waterfall_metrics() {
  static const std::vector<Metric<Cost>> table = make_waterfall_metrics();
  return table;
}

}  // namespace tpusim
