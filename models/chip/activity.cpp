#include "models/chip/activity.h"

#include <algorithm>

namespace tpusim {
void Activity::append(const Activity& later) {
  breakdown += later.breakdown;
  busy += later.busy;
  accesses += later.accesses;
  vmem_peak_bytes = std::max(vmem_peak_bytes, later.vmem_peak_bytes);
}

}  // namespace tpusim
