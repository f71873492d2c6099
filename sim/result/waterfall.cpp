// The waterfall: `breakdown`, with its `matrix` divided into useful work, recomputation and
// padding.
#include <vector>

#include "sim/result/metrics.h"

namespace tpusim {
namespace {

std::vector<Metric<Cost>> make_waterfall_metrics() {
  std::vector<Metric<Cost>> table{
      {"padding", "cycles",
       "the part of the MXUs' cycles (`breakdown.matrix`) in which PEs multiply padding, lack work "
       "or repeat a pass",
       field(&Cost::padding_cycles)},
      {"recomputation", "cycles",
       "the cycles that the MACs that are recomputed to save memory would take at peak throughput",
       field(&Cost::recomputation_cycles)}};
  for (auto at = static_cast<size_t>(Cause::FillDrain); at < kCauseNames.values.size(); ++at) {
    table.push_back({std::string(kCauseNames.values[at]), "cycles", kCauseDefinitions.values[at],
                     [at](const Cost& cost) { return plain(cost.breakdown.values[at]); }});
  }
  table.push_back(
      {"useful", "cycles",
       "the cycles that the MXUs' useful MACs would take at peak throughput, to the nearest cycle",
       field(&Cost::useful_cycles)});
  return table;
}

}  // namespace

Metrics<Cost> waterfall_metrics() {
  static const std::vector<Metric<Cost>> table = make_waterfall_metrics();
  return table;
}

}  // namespace tpusim
