#pragma once

#include <tlm_utils/multi_passthrough_target_socket.h>

#include <optional>
#include <systemc>

#include "models/base/clock.h"
#include "models/memory/memory_spec.h"

namespace tpusim {

/// An on-chip memory: its occupancy, and the ports that DMA transfers queue for. In VMEM, the
/// matrix and vector units each own another port, which sets a floor on the time of their commands.
class Sram : public sc_core::sc_module {
 public:
  tlm_utils::multi_passthrough_target_socket<Sram> socket{"socket"};

  /// Without a port for writes, they share the one for reads.
  Sram(const sc_core::sc_module_name& name, Clock clock, Bytes capacity, PortBandwidth reads,
       std::optional<PortBandwidth> writes = {});

  /// Throws std::logic_error past the capacity, which only a wrong program can cause.
  void claim(Bytes bytes);
  void release(Bytes bytes) { occupancy_ -= bytes; }

  [[nodiscard]] Bytes occupancy() const { return occupancy_; }

 private:
  struct Port {
    Port(PortBandwidth bandwidth, Clock clock);

    double picoseconds_per_byte;
    Picoseconds free;
  };

  void transport(int initiator, tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay);
  tlm::tlm_sync_enum request(int initiator, tlm::tlm_generic_payload& transaction,
                             tlm::tlm_phase& phase, sc_core::sc_time& delay);

  Bytes capacity_;
  Bytes occupancy_;
  Port reads_;
  std::optional<Port> writes_;
};

}  // namespace tpusim
