#pragma once

#include <tlm_utils/multi_passthrough_target_socket.h>

#include <deque>
#include <map>
#include <memory>
#include <systemc>

#include "models/memory/dram/decoupled_transfers.h"
#include "models/memory/dram/hbm_spec.h"

namespace tpusim {

class CommandModel;

/// The off-chip memory, as a TLM-2.0 target that any number of initiators share. It models time
/// and stores no data.
///
/// `transfer` and `ideal` complete a transaction in the call, with a delay. `command` sends END_REQ
/// when the last burst is queued and BEGIN_RESP with the last data, and its b_transport waits.
class Hbm : public sc_core::sc_module {
 public:
  tlm_utils::multi_passthrough_target_socket<Hbm> socket{"socket"};

  Hbm(const sc_core::sc_module_name& name, const HbmSpec& spec);
  ~Hbm() override;

  [[nodiscard]] DramCounts counts() const;

 private:
  /// The base protocol allows an initiator one open response at a time.
  struct Responses {
    std::deque<tlm::tlm_generic_payload*> waiting;
    tlm::tlm_generic_payload* open = nullptr;
    Picoseconds free_at;
  };

  /// Sets the response of a transaction that moves no data, either TLM_IGNORE_COMMAND or one in
  /// error, and returns true. Returns false for any other transaction.
  bool answer_at_once(tlm::tlm_generic_payload& transaction) const;
  tlm::tlm_sync_enum request(int initiator, tlm::tlm_generic_payload& transaction,
                             tlm::tlm_phase& phase, sc_core::sc_time& delay);
  void transport(int initiator, tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay);
  void begin(int initiator, tlm::tlm_generic_payload& transaction, const sc_core::sc_time& delay);
  void end_response(int initiator, const sc_core::sc_time& delay);
  void respond();

  HbmModel model_;
  Bytes capacity_;
  TransferModel transfers_;
  DecoupledTransfers decoupled_{transfers_};
  /// Null unless the model is `command`.
  std::unique_ptr<CommandModel> commands_;
  std::map<int, Responses> responses_;
  sc_core::sc_event may_respond_;
};

}  // namespace tpusim
