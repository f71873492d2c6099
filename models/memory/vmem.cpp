#include "models/memory/vmem.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "models/kernel/sim_time.h"
#include "models/memory/strided_access.h"

namespace tpusim {

Vmem::Vmem(const sc_core::sc_module_name& name, const VmemSpec& spec, Clock clock)
    : sc_module(name),
      capacity_(spec.capacity),
      picoseconds_per_byte_(kPicosecondsPerSecond / clock.frequency().real() /
                            spec.bandwidth.bytes_per_cycle(clock.frequency())) {
  dma_port.register_b_transport(this, &Vmem::transport);
}

void Vmem::claim(Bytes bytes) {
  occupancy_ += bytes;
  if (occupancy_ > capacity_) {
    throw std::logic_error(fmt::format("the program put {} bytes in a VMEM of {}",
                                       occupancy_.count(), capacity_.count()));
  }
}

void Vmem::transport(tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay) {
  const Picoseconds now = time_now();
  const double duration = std::ceil(pattern_of(transaction).bytes().real() * picoseconds_per_byte_);
  dma_port_free_ = std::max(dma_port_free_, now + from_sc_time(delay)) +
                   Picoseconds(static_cast<int64_t>(duration));
  delay = to_sc_time(dma_port_free_ - now);
  transaction.set_response_status(tlm::TLM_OK_RESPONSE);
}

}  // namespace tpusim
