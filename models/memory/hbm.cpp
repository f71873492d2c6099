#include "models/memory/hbm.h"

#include "models/kernel/sim_time.h"
#include "models/memory/strided_access.h"

namespace tpusim {

Hbm::Hbm(const sc_core::sc_module_name& name, const HbmSpec& spec)
    : sc_module(name), model_(spec.model), transfers_(spec) {
  socket.register_nb_transport_fw(this, &Hbm::request);
  socket.register_b_transport(this, &Hbm::transport);
}

tlm::tlm_sync_enum Hbm::request(int initiator, tlm::tlm_generic_payload& transaction,
                                tlm::tlm_phase& /*phase*/, sc_core::sc_time& delay) {
  transport(initiator, transaction, delay);
  return tlm::TLM_COMPLETED;
}

void Hbm::transport(int /*initiator*/, tlm::tlm_generic_payload& transaction,
                    sc_core::sc_time& delay) {
  if (model_ != HbmModel::Ideal) {
    const Picoseconds now = time_now();
    delay = to_sc_time(transfers_.serve(pattern_of(transaction), transaction.is_write(),
                                        now + from_sc_time(delay)) -
                       now);
  }
  transaction.set_response_status(tlm::TLM_OK_RESPONSE);
}

}  // namespace tpusim
