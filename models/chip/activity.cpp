#include "models/chip/activity.h"

#include <algorithm>

namespace tpusim {

MemoryStalls& MemoryStalls::operator+=(const MemoryStalls& other) {
  awaiting += other.awaiting;
  latency += other.latency;
  bandwidth += other.bandwidth;
  return *this;
}

void Activity::append(const Activity& later) {
  cycles += later.cycles;
  busy += later.busy;
  waits += later.waits;
  weight_load += later.weight_load;
  collectives.resize(std::max(collectives.size(), later.collectives.size()));
  for (size_t group = 0; group < later.collectives.size(); ++group) {
    collectives[group].busy += later.collectives[group].busy;
    collectives[group].awaited += later.collectives[group].awaited;
  }
  hbm_bytes_moved += later.hbm_bytes_moved;
  dram.bursts += later.dram.bursts;
  dram.activates += later.dram.activates;
  accesses.add(later.accesses);
  vmem_peak_bytes = std::max(vmem_peak_bytes, later.vmem_peak_bytes);
}

}  // namespace tpusim
