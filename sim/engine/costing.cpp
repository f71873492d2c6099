#include "sim/engine/costing.h"

#include <algorithm>

#include "models/numerics/integer.h"

namespace tpusim {
namespace {

std::string bound_of(const Activity& activity) {
  const auto& busy = activity.busy.values;
  const auto* busiest = std::max_element(busy.begin(), busy.end());
  if (activity.breakdown[Cause::Launch] > *busiest) {
    return std::string(kCauseNames[Cause::Launch]);
  }
  return std::string(kUnitNames[static_cast<Unit>(busiest - busy.begin())]);
}

}  // namespace

void Work::add(const Layer& layer, const ChipSpec& chip) {
  macs = checked_add(macs, layer.macs);
  if (layer.nest) {
    peak_cycles += static_cast<double>(layer.macs) / peak_macs_per_cycle(chip);
  }
}

double peak_macs_per_cycle(const ChipSpec& chip) {
  return static_cast<double>(chip.mxu.count * chip.mxu.rows * chip.mxu.cols);
}

Cost make_cost(const Activity& activity, const Work& work, const ChipSpec& chip) {
  Cost cost;
  cost.cycles = activity.cycles();
  cost.seconds = cost.cycles.real() / chip.clock.real();
  cost.macs = work.macs;
  if (cost.cycles > Cycles(0)) {
    cost.flops_per_second = 2 * static_cast<double>(work.macs) / cost.seconds;
    cost.mxu_utilization = work.peak_cycles / cost.cycles.real();
  }
  cost.hbm_read_bytes = activity.hbm_read_bytes;
  cost.hbm_write_bytes = activity.hbm_write_bytes;
  cost.vmem_peak_bytes = activity.vmem_peak_bytes;
  cost.breakdown = activity.breakdown;
  cost.busy = activity.busy;
  cost.bound = bound_of(activity);
  return cost;
}

}  // namespace tpusim
