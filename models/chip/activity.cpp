#include "models/chip/activity.h"

#include <algorithm>

namespace tpusim {
void Activity::append(const Activity& later) {
  breakdown += later.breakdown;
  busy += later.busy;
  memory_stalls.awaiting += later.memory_stalls.awaiting;
  memory_stalls.latency += later.memory_stalls.latency;
  memory_stalls.bandwidth += later.memory_stalls.bandwidth;
  dram.bursts += later.dram.bursts;
  dram.activates += later.dram.activates;
  accesses += later.accesses;
  vmem_peak_bytes = std::max(vmem_peak_bytes, later.vmem_peak_bytes);
}

}  // namespace tpusim
