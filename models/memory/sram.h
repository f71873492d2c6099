#pragma once

#include <tlm_utils/multi_passthrough_target_socket.h>

#include <systemc>

#include "models/base/clock.h"
#include "models/memory/dma_path.h"

namespace tpusim {

/// A port of an on-chip memory. Transfers pass it one after another.
class SramPort : public DmaPath {
 public:
  SramPort(PortBandwidth bandwidth, Clock clock)
      : bytes_per_cycle_(bandwidth.bytes_per_cycle(clock.frequency())) {}

  /// Returns the time, in cycles, at which `bytes` that are ready at `start` have passed.
  double pass(double start, Bytes bytes);
  std::optional<Cycles> carry(const Passage& passage, const Arrived& arrived) override;

 private:
  double bytes_per_cycle_;
  double free_ = 0;
};

/// The memory that the cores share, as a TLM-2.0 target. It has a read port and a write port.
class SharedMemory : public sc_core::sc_module, public DmaPath {
 public:
  tlm_utils::multi_passthrough_target_socket<SharedMemory> socket{"socket"};

  SharedMemory(const sc_core::sc_module_name& name, Clock clock, PortBandwidth reads,
               PortBandwidth writes);

  /// Carries a copy from HBM, or to it.
  std::optional<Cycles> carry(const Passage& passage, const Arrived& arrived) override {
    return (passage.is_store ? reads_ : writes_).carry(passage, arrived);
  }

 private:
  tlm::tlm_sync_enum request(int initiator, tlm::tlm_generic_payload& transaction,
                             tlm::tlm_phase& phase, sc_core::sc_time& delay);

  double picoseconds_per_cycle_;
  SramPort reads_;
  SramPort writes_;
};

}  // namespace tpusim
