#include "models/memory/dma.h"

#include <algorithm>
#include <cmath>

#include "models/kernel/kernel.h"
#include "models/memory/strided_access.h"

namespace tpusim {

struct Dma::Transfer : tlm::tlm_generic_payload {
  Transfer() { set_extension(&access); }
  ~Transfer() override { clear_extension(&access); }

  StridedAccess access;
  Ticket ticket = 0;
  Picoseconds inner_done;
};

Dma::Dma(const sc_core::sc_module_name& name, const DmaSpec& spec, bool ideal, Clock clock,
         CompletionSink& sink)
    : sc_module(name), spec_(spec), ideal_(ideal), clock_(clock), sink_(sink) {
  outer.register_nb_transport_bw(this, &Dma::respond);
  SC_METHOD(end_due);
  sensitive << endings_.event();
  dont_initialize();
}

Dma::~Dma() = default;

void Dma::issue(const Copy& copy, Ticket ticket) {
  if (ideal_) {
    sink_.transfer_started(ticket);
    sink_.complete(ticket);
    return;
  }
  waiting_.emplace_back(&copy, ticket);
  start_waiting();
}

void Dma::start_waiting() {
  while (!waiting_.empty()) {
    if (idle_.empty()) {
      if (std::ssize(transfers_) == spec_.outstanding) {
        return;
      }
      idle_.push_back(transfers_.emplace_back(std::make_unique<Transfer>()).get());
    }
    Transfer& transfer = *idle_.back();
    idle_.pop_back();
    const auto [copy, ticket] = waiting_.front();
    waiting_.pop_front();
    transfer.ticket = ticket;
    sink_.transfer_started(ticket);
    start(*copy, transfer);
  }
}

void Dma::start(const Copy& copy, Transfer& transfer) {
  transfer.access.pattern = copy.pattern;
  transfer.set_address(copy.pattern.address);

  sc_core::sc_time delay = to_sc_time(spec_.setup);
  transfer.set_command(copy.is_store() ? tlm::TLM_READ_COMMAND : tlm::TLM_WRITE_COMMAND);
  inner->b_transport(transfer, delay);
  transfer.inner_done = time_now() + from_sc_time(delay);
  if (const PortBandwidth port = spec_.ports[copy.payload];
      port.bytes > 0 && copy.outer == Space::Hbm) {
    const double cycles = copy.pattern.bytes().real() / port.bytes_per_cycle(clock_.frequency());
    Picoseconds& free = port_free_[copy.payload];
    free = std::max(free, time_now() + spec_.setup) +
           Picoseconds(std::llround(cycles * kPicosecondsPerSecond / clock_.frequency().real()));
    transfer.inner_done = std::max(transfer.inner_done, free);
  }

  delay = to_sc_time(spec_.setup);
  transfer.set_command(copy.is_store() ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
  transfer.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
  tlm::tlm_phase phase = tlm::BEGIN_REQ;
  if (outer->nb_transport_fw(transfer, phase, delay) == tlm::TLM_COMPLETED) {
    end_after(transfer, delay);
  }
}

tlm::tlm_sync_enum Dma::respond(tlm::tlm_generic_payload& transaction, tlm::tlm_phase& phase,
                                sc_core::sc_time& delay) {
  if (phase != tlm::BEGIN_RESP) {
    return tlm::TLM_ACCEPTED;
  }
  end_after(static_cast<Transfer&>(transaction), delay);
  return tlm::TLM_COMPLETED;
}

void Dma::end_after(Transfer& transfer, const sc_core::sc_time& outer_delay) {
  const Picoseconds done = std::max(transfer.inner_done, time_now() + from_sc_time(outer_delay));
  endings_.add(clock_.edge(clock_.cycle_at(done)), &transfer);
}

void Dma::end_due() {
  Kernel::guarded([this] {
    endings_.take_due([this](Transfer* transfer) {
      idle_.push_back(transfer);
      sink_.complete(transfer->ticket);
    });
    start_waiting();
  });
}

}  // namespace tpusim
