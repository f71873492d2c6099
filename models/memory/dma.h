#pragma once

#include <tlm_utils/simple_initiator_socket.h>

#include <deque>
#include <memory>
#include <systemc>
#include <vector>

#include "models/kernel/alarm_queue.h"
#include "models/kernel/completion.h"
#include "models/memory/copy.h"
#include "models/memory/memory_spec.h"

namespace tpusim {

/// A DMA engine between two memories. Descriptors start in the order of their arrival. Each becomes
/// one TLM transaction to each memory, and the transfer ends when both transactions have ended.
class Dma : public sc_core::sc_module {
 public:
  tlm_utils::simple_initiator_socket<Dma> outer{"outer"};
  tlm_utils::simple_initiator_socket<Dma> inner{"inner"};

  /// With `ideal`, every transfer ends at once.
  Dma(const sc_core::sc_module_name& name, const DmaSpec& spec, bool ideal, Clock clock,
      CompletionSink& sink);
  ~Dma() override;

  /// `copy` must live until its ticket completes.
  void issue(const Copy& copy, Ticket ticket);

 private:
  SC_HAS_PROCESS(Dma);
  struct Transfer;

  void start_waiting();
  void start(const Copy& copy, Transfer& transfer);
  tlm::tlm_sync_enum respond(tlm::tlm_generic_payload& transaction, tlm::tlm_phase& phase,
                             sc_core::sc_time& delay);
  void end_after(Transfer& transfer, const sc_core::sc_time& outer_delay);
  void end_due();

  DmaSpec spec_;
  bool ideal_;
  Clock clock_;
  CompletionSink& sink_;
  std::deque<std::pair<const Copy*, Ticket>> waiting_;
  std::vector<std::unique_ptr<Transfer>> transfers_;
  std::vector<Transfer*> idle_;
  PerPayload<Picoseconds> port_free_{};
  AlarmQueue<Transfer*> endings_;
};

}  // namespace tpusim
