#pragma once

#include <tlm_utils/multi_passthrough_target_socket.h>

#include <optional>
#include <systemc>

#include "models/base/clock.h"
#include "models/memory/memory_spec.h"

namespace tpusim {

/// An on-chip memory: the ports that DMA transfers queue for. In VMEM, the
/// matrix and vector units each own another port, which sets a floor on the time of their commands.
class Sram : public sc_core::sc_module {
 public:
  tlm_utils::multi_passthrough_target_socket<Sram> socket{"socket"};

  /// If `writes` is not given, reads and writes share one port.
  Sram(const sc_core::sc_module_name& name, Clock clock, PortBandwidth reads,
       std::optional<PortBandwidth> writes = {});

 private:
  struct Port {
    Port(PortBandwidth bandwidth, Clock clock);

    double picoseconds_per_byte;
    Picoseconds free;
  };

  void transport(int initiator, tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay);
  tlm::tlm_sync_enum request(int initiator, tlm::tlm_generic_payload& transaction,
                             tlm::tlm_phase& phase, sc_core::sc_time& delay);

  Port reads_;
  std::optional<Port> writes_;
};

}  // namespace tpusim
