#include "models/memory/sram.h"

#include <algorithm>
#include <cmath>

#include "models/kernel/sim_time.h"
#include "models/memory/strided_access.h"

namespace tpusim {

Sram::Port::Port(PortBandwidth bandwidth, Clock clock)
    : picoseconds_per_byte(kPicosecondsPerSecond / clock.frequency().real() /
                           bandwidth.bytes_per_cycle(clock.frequency())) {}

Sram::Sram(const sc_core::sc_module_name& name, Clock clock, PortBandwidth reads,
           std::optional<PortBandwidth> writes)
    : sc_module(name), reads_(reads, clock) {
  if (writes) {
    writes_.emplace(*writes, clock);
  }
  socket.register_b_transport(this, &Sram::transport);
  socket.register_nb_transport_fw(this, &Sram::request);
}

void Sram::transport(int /*initiator*/, tlm::tlm_generic_payload& transaction,
                     sc_core::sc_time& delay) {
  Port& port = transaction.is_write() && writes_ ? *writes_ : reads_;
  const Picoseconds now = time_now();
  const double duration =
      std::ceil(pattern_of(transaction).bytes().real() * port.picoseconds_per_byte);
  port.free =
      std::max(port.free, now + from_sc_time(delay)) + Picoseconds(static_cast<int64_t>(duration));
  delay = to_sc_time(port.free - now);
  transaction.set_response_status(tlm::TLM_OK_RESPONSE);
}

tlm::tlm_sync_enum Sram::request(int initiator, tlm::tlm_generic_payload& transaction,
                                 tlm::tlm_phase& /*phase*/, sc_core::sc_time& delay) {
  transport(initiator, transaction, delay);
  return tlm::TLM_COMPLETED;
}

}  // namespace tpusim
