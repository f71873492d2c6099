#include "models/memory/sram.h"

#include <algorithm>

#include "models/kernel/sim_time.h"
#include "models/memory/strided_access.h"

namespace tpusim {

double SramPort::pass(double start, Bytes bytes) {
  return free_ = std::max(free_, start) + bytes.real() / bytes_per_cycle_;
}

// Transfers from different memories overtake each other, so one whose data is late does not hold
// the port meanwhile.
std::optional<Cycles> SramPort::carry(const Passage& passage, const Arrived& /*arrived*/) {
  const double alone = passage.begin + passage.bytes.real() / bytes_per_cycle_;
  return Cycles(whole_units(std::max(alone, pass(passage.start, passage.bytes))));
}

SharedMemory::SharedMemory(const sc_core::sc_module_name& name, Clock clock, PortBandwidth reads,
                           PortBandwidth writes)
    : sc_module(name),
      picoseconds_per_cycle_(kPicosecondsPerSecond / clock.frequency().real()),
      reads_(reads, clock),
      writes_(writes, clock) {
  socket.register_nb_transport_fw(this, &SharedMemory::request);
}

tlm::tlm_sync_enum SharedMemory::request(int /*initiator*/, tlm::tlm_generic_payload& transaction,
                                         tlm::tlm_phase& /*phase*/, sc_core::sc_time& delay) {
  const Picoseconds now = time_now();
  const Picoseconds start = now + from_sc_time(delay);
  const double end =
      (transaction.is_write() ? writes_ : reads_)
          .pass(start.real() / picoseconds_per_cycle_, pattern_of(transaction).bytes());
  delay = to_sc_time(std::max(start, Picoseconds(whole_units(end * picoseconds_per_cycle_))) - now);
  transaction.set_response_status(tlm::TLM_OK_RESPONSE);
  return tlm::TLM_COMPLETED;
}

}  // namespace tpusim
