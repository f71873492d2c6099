#include "models/memory/hbm.h"

#include <utility>

#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"
#include "models/memory/dram/command_model.h"
#include "models/memory/strided_access.h"

namespace tpusim {

Hbm::Hbm(const sc_core::sc_module_name& name, const HbmSpec& spec)
    : sc_module(name), model_(spec.model), capacity_(spec.capacity), transfers_(spec) {
  socket.register_nb_transport_fw(this, &Hbm::request);
  socket.register_b_transport(this, &Hbm::transport);
  if (model_ == HbmModel::Command) {
    commands_ = std::make_unique<CommandModel>("commands", spec);
    SC_HAS_PROCESS(Hbm);
    SC_METHOD(respond);
    sensitive << may_respond_;
    dont_initialize();
  }
}

Hbm::~Hbm() = default;

DramCounts Hbm::counts() const { return commands_ ? commands_->counts() : transfers_.counts(); }

bool Hbm::answer_at_once(tlm::tlm_generic_payload& transaction) const {
  if (is_descriptor(transaction)) {
    return false;
  }
  const auto capacity = static_cast<uint64_t>(capacity_.count());
  const AccessPattern pattern = pattern_of(transaction);
  if (transaction.get_command() == tlm::TLM_IGNORE_COMMAND) {
    transaction.set_response_status(tlm::TLM_OK_RESPONSE);
  } else if (pattern.run == Bytes(0)) {
    transaction.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
  } else if (pattern.address >= capacity ||
             static_cast<uint64_t>(pattern.run.count()) > capacity - pattern.address) {
    transaction.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
  } else if (transaction.get_byte_enable_ptr() != nullptr &&
             transaction.get_byte_enable_length() == 0) {
    transaction.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
  } else {
    return false;
  }
  return true;
}

tlm::tlm_sync_enum Hbm::request(int initiator, tlm::tlm_generic_payload& transaction,
                                tlm::tlm_phase& phase, sc_core::sc_time& delay) {
  if (!commands_) {
    transport(initiator, transaction, delay);
    return tlm::TLM_COMPLETED;
  }
  if (phase == tlm::END_RESP) {
    end_response(initiator, delay);
    may_respond_.notify(sc_core::SC_ZERO_TIME);
    return tlm::TLM_COMPLETED;
  }
  if (phase == tlm::BEGIN_REQ) {
    if (answer_at_once(transaction)) {
      return tlm::TLM_COMPLETED;
    }
    begin(initiator, transaction, delay);
  }
  return tlm::TLM_ACCEPTED;
}

void Hbm::transport(int /*initiator*/, tlm::tlm_generic_payload& transaction,
                    sc_core::sc_time& delay) {
  if (answer_at_once(transaction)) {
    return;
  }
  if (commands_) {
    sc_core::sc_event done;
    commands_->submit({.pattern = pattern_of(transaction),
                       .write = transaction.is_write(),
                       .done = [&done] { done.notify(); }},
                      std::exchange(delay, sc_core::SC_ZERO_TIME));
    sc_core::wait(done);
  } else if (model_ != HbmModel::Ideal) {
    const Picoseconds now = time_now();
    const Picoseconds arrival = now + from_sc_time(delay);
    const AccessPattern pattern = pattern_of(transaction);
    // All DMA descriptors have the same setup time, so they arrive in the order of these calls.
    const auto* descriptor = transaction.get_extension<StridedAccess>();
    delay = to_sc_time((descriptor != nullptr
                            ? transfers_.serve(pattern, transaction.is_write(), arrival,
                                               descriptor->is_interleaved)
                            : decoupled_.serve(pattern, transaction.is_write(), now, arrival)) -
                       now);
  }
  transaction.set_response_status(tlm::TLM_OK_RESPONSE);
}

void Hbm::begin(int initiator, tlm::tlm_generic_payload& transaction,
                const sc_core::sc_time& delay) {
  if (transaction.has_mm()) {
    transaction.acquire();
  }
  const auto accepted = [this, initiator, &transaction](sc_core::sc_time after, Picoseconds end) {
    if (auto* descriptor = transaction.get_extension<StridedAccess>()) {
      descriptor->expected_end = end;
    }
    tlm::tlm_phase phase = tlm::END_REQ;
    socket[initiator]->nb_transport_bw(transaction, phase, after);
  };
  const auto done = [this, initiator, &transaction] {
    responses_[initiator].waiting.push_back(&transaction);
    may_respond_.notify();
  };
  commands_->submit({pattern_of(transaction), transaction.is_write(), accepted, done}, delay);
}

void Hbm::end_response(int initiator, const sc_core::sc_time& delay) {
  Responses& responses = responses_[initiator];
  responses.free_at = time_now() + from_sc_time(delay);
  tlm::tlm_generic_payload* transaction = std::exchange(responses.open, nullptr);
  if (transaction != nullptr && transaction->has_mm()) {
    transaction->release();
  }
}

void Hbm::respond() {
  Kernel::guarded([this] {
    for (auto& [initiator, responses] : responses_) {
      while (responses.open == nullptr && !responses.waiting.empty()) {
        if (responses.free_at > time_now()) {
          may_respond_.notify(to_sc_time(responses.free_at - time_now()));
          break;
        }
        responses.open = responses.waiting.front();
        responses.waiting.pop_front();
        responses.open->set_response_status(tlm::TLM_OK_RESPONSE);
        tlm::tlm_phase phase = tlm::BEGIN_RESP;
        sc_core::sc_time delay;
        if (socket[initiator]->nb_transport_bw(*responses.open, phase, delay) !=
            tlm::TLM_ACCEPTED) {
          end_response(initiator, delay);
        }
      }
    }
  });
}

}  // namespace tpusim
