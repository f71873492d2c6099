#pragma once

#include <tlm_utils/simple_target_socket.h>

#include <systemc>

#include "models/base/clock.h"
#include "models/memory/memory_spec.h"

namespace tpusim {

/// A core's on-chip memory: its occupancy, and the port that DMA transfers queue for. The matrix
/// and vector units each own a port, which sets a floor on the time of their commands.
class Vmem : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<Vmem> dma_port{"dma_port"};

  Vmem(const sc_core::sc_module_name& name, const VmemSpec& spec, Clock clock);

  /// Throws std::logic_error past the capacity, which only a wrong program can cause.
  void claim(Bytes bytes);
  void release(Bytes bytes) { occupancy_ -= bytes; }

  [[nodiscard]] Bytes occupancy() const { return occupancy_; }

 private:
  void transport(tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay);

  Bytes capacity_;
  double picoseconds_per_byte_;
  Bytes occupancy_;
  Picoseconds dma_port_free_;
};

}  // namespace tpusim
