#pragma once

#include <tlm_utils/multi_passthrough_target_socket.h>

#include <systemc>

#include "models/memory/hbm_spec.h"
#include "models/memory/transfer_model.h"

namespace tpusim {

/// The off-chip memory, as a TLM-2.0 target that any number of initiators share. It models time
/// and stores no data.
class Hbm : public sc_core::sc_module {
 public:
  tlm_utils::multi_passthrough_target_socket<Hbm> socket{"socket"};

  Hbm(const sc_core::sc_module_name& name, const HbmSpec& spec);

  [[nodiscard]] DramCounts counts() const { return transfers_.counts(); }

 private:
  tlm::tlm_sync_enum request(int initiator, tlm::tlm_generic_payload& transaction,
                             tlm::tlm_phase& phase, sc_core::sc_time& delay);
  void transport(int initiator, tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay);

  HbmModel model_;
  TransferModel transfers_;
};

}  // namespace tpusim
