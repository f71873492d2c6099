#include "models/chip/activity.h"

#include <algorithm>

namespace tpusim {

PerCause<Cycles> by_cause(const PerWait<Cycles>& waits) {
  PerCause<Cycles> causes;
  for (size_t wait = 0; wait < waits.values.size(); ++wait) {
    causes[cause_of(static_cast<Wait>(wait))] += waits.values[wait];
  }
  return causes;
}

void Activity::append(const Activity& later) {
  breakdown += later.breakdown;
  cores.resize(std::max(cores.size(), later.cores.size()));
  for (size_t core = 0; core < later.cores.size(); ++core) {
    cores[core] += later.cores[core];
  }
  critical_path += later.critical_path;
  busy += later.busy;
  memory_stalls.awaiting += later.memory_stalls.awaiting;
  memory_stalls.latency += later.memory_stalls.latency;
  memory_stalls.bandwidth += later.memory_stalls.bandwidth;
  dram.bursts += later.dram.bursts;
  dram.activates += later.dram.activates;
  accesses.add(later.accesses);
  vmem_peak_bytes = std::max(vmem_peak_bytes, later.vmem_peak_bytes);
}

}  // namespace tpusim
