#pragma once

#include <tlm_utils/multi_passthrough_target_socket.h>

#include <optional>
#include <systemc>

#include "models/base/clock.h"
#include "models/memory/memory_spec.h"
#include "models/memory/room.h"

namespace tpusim {

/// An on-chip memory: its occupancy, and the ports that DMA transfers queue for. In VMEM, the
/// matrix and vector units each own another port, which sets a floor on the time of their commands.
class Sram : public sc_core::sc_module {
 public:
  tlm_utils::multi_passthrough_target_socket<Sram> socket{"socket"};

  /// If `writes` is not given, reads and writes share one port.
  Sram(const sc_core::sc_module_name& name, Clock clock, const Room& capacity, PortBandwidth reads,
       std::optional<PortBandwidth> writes = {});

  /// Throws std::logic_error if a buffer's capacity is exceeded, which only a wrong program can
  /// cause.
  void claim(const Room& room);
  void release(const Room& room) { occupancy_ -= room; }

  [[nodiscard]] Bytes occupancy() const { return occupancy_.total(); }

 private:
  struct Port {
    Port(PortBandwidth bandwidth, Clock clock);

    double picoseconds_per_byte;
    Picoseconds free;
  };

  void transport(int initiator, tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay);
  tlm::tlm_sync_enum request(int initiator, tlm::tlm_generic_payload& transaction,
                             tlm::tlm_phase& phase, sc_core::sc_time& delay);

  Room capacity_;
  Room occupancy_;
  Port reads_;
  std::optional<Port> writes_;
};

}  // namespace tpusim
