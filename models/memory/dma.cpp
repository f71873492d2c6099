#include "models/memory/dma.h"

#include <algorithm>

#include "models/kernel/kernel.h"
#include "models/memory/strided_access.h"

namespace tpusim {

struct Dma::Transfer : tlm::tlm_generic_payload {
  Transfer() { set_extension(&access); }
  ~Transfer() override { clear_extension(&access); }

  StridedAccess access;
  const Copy* copy = nullptr;
  std::vector<Endpoint> endpoints;
  Passage passage;
  DmaPath::Arrived arrived;
  /// Of the outer memory and the path, how many have not yet told their end, and the latest end.
  int open_parts = 0;
  Cycles end;
};

Dma::Dma(const sc_core::sc_module_name& name, const DmaSpec& spec, PortBandwidth read_rate,
         DmaPath* path, Clock clock, CompletionSink& sink)
    : sc_module(name),
      spec_(spec),
      read_rate_(read_rate),
      path_(path),
      clock_(clock),
      cycles_per_picosecond_(clock.frequency().real() / kPicosecondsPerSecond),
      sink_(sink) {
  outer.register_nb_transport_bw(this, &Dma::respond);
  SC_METHOD(end_due);
  sensitive << endings_.event();
  dont_initialize();
}

Dma::~Dma() = default;

void Dma::issue(const Copy& copy, std::span<const Endpoint> endpoints) {
  if (is_ideal()) {
    sink_.transfer_started(endpoints.front().ticket);
    for (const Endpoint& endpoint : endpoints) {
      sink_.complete(endpoint.ticket);
    }
  } else if (waiting_.empty() && in_flight() < spec_.outstanding) {
    start(copy, endpoints);
  } else {
    waiting_.push_back({&copy, {endpoints.begin(), endpoints.end()}});
  }
}

void Dma::start(const Copy& copy, std::span<const Endpoint> endpoints) {
  if (idle_.empty()) {
    Transfer* made = transfers_.emplace_back(std::make_unique<Transfer>()).get();
    made->arrived = [this, made](Cycles end) { end_part(*made, end); };
    idle_.push_back(made);
  }
  Transfer& transfer = *idle_.back();
  idle_.pop_back();
  sink_.transfer_started(endpoints.front().ticket);
  const Picoseconds now = time_now();
  transfer.copy = &copy;
  transfer.endpoints.assign(endpoints.begin(), endpoints.end());
  transfer.passage = {copy.pattern.bytes(), copy.is_store(), transfer.endpoints, cycles_of(now),
                      cycles_of(now + spec_.setup)};
  transfer.open_parts = 2;
  transfer.end = {};
  transfer.access.pattern = copy.outer_pattern();
  transfer.access.is_interleaved = copy.cores > 1;
  transfer.set_address(transfer.access.pattern.address);
  transfer.set_command(copy.is_store() ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND);
  transfer.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
  sc_core::sc_time delay = to_sc_time(spec_.setup);
  tlm::tlm_phase phase = tlm::BEGIN_REQ;
  if (outer->nb_transport_fw(transfer, phase, delay) == tlm::TLM_COMPLETED) {
    send(transfer, now + from_sc_time(delay));
    end_part(transfer, clock_.cycle_at(now + from_sc_time(delay)));
  }
}

/// Stretches a passage to what the engine's own ports and its requests in flight allow.
void Dma::pace(const Copy& copy, Passage& passage) {
  const auto occupy = [&](double& free, double cycles) {
    const double begin = std::max(free, passage.start);
    free = begin + cycles;
    if (free > passage.end) {
      passage.begin = std::max(begin, passage.begin);
      passage.end = free;
    }
  };
  if (const PortBandwidth port = spec_.ports[copy.payload]; port.bytes > 0) {
    occupy(port_free_[copy.payload],
           passage.bytes.real() / port.bytes_per_cycle(clock_.frequency()));
  }
  if (const std::optional<CmemSpec>& cache = spec_.cache) {
    const PortBandwidth port = passage.is_store ? cache->write_bandwidth : cache->read_bandwidth;
    occupy(cache_free_[passage.is_store ? 1 : 0],
           passage.bytes.real() * copy.cores / port.bytes_per_cycle(clock_.frequency()));
  }
  if (const BusSpec& bus = spec_.bus; bus.request > Bytes(0)) {
    const bool hits = bus.is_warm || cache_.access(copy.pattern);
    occupy(requests_free_[passage.is_store ? 1 : 0],
           cycles_per_picosecond_ * bus.picoseconds(copy.pattern, hits));
  }
}

// The outer memory is taken to give a load's data at its peak rate, up to the last. A store's data
// sets out at once, so that it is there when the memory takes it.
void Dma::send(Transfer& transfer, Picoseconds last_data) {
  Passage& passage = transfer.passage;
  passage.end = std::max(passage.start, cycles_of(last_data));
  const double at_peak =
      transfer.copy->outer_bytes() / read_rate_.bytes_per_cycle(clock_.frequency());
  passage.begin = passage.is_store ? passage.start : std::max(passage.start, passage.end - at_peak);
  if (transfer.copy->outer == Space::Hbm) {
    pace(*transfer.copy, passage);
  }
  transfer.end = Cycles(whole_units(passage.end));
  if (const std::optional<Cycles> end = path_->carry(passage, transfer.arrived)) {
    end_part(transfer, *end);
  }
}

tlm::tlm_sync_enum Dma::respond(tlm::tlm_generic_payload& transaction, tlm::tlm_phase& phase,
                                sc_core::sc_time& delay) {
  auto& transfer = static_cast<Transfer&>(transaction);
  if (phase == tlm::END_REQ) {
    send(transfer, transfer.access.expected_end);
    return tlm::TLM_ACCEPTED;
  }
  const Cycles end = clock_.cycle_at(time_now() + from_sc_time(delay));
  // If the memory is done sooner than it expected, so is a path that only followed it.
  const Cycles expected = clock_.cycle_at(transfer.access.expected_end);
  if (transfer.end <= expected) {
    transfer.end = end;
  }
  end_part(transfer, end);
  return tlm::TLM_COMPLETED;
}

void Dma::end_part(Transfer& transfer, Cycles end) {
  transfer.end = std::max(transfer.end, end);
  if (--transfer.open_parts == 0) {
    endings_.add(clock_.edge(transfer.end), &transfer);
  }
}

void Dma::end_due() {
  Kernel::guarded([this] {
    endings_.take_due([this](Transfer* transfer) {
      for (const Endpoint& endpoint : transfer->endpoints) {
        sink_.complete(endpoint.ticket);
      }
      idle_.push_back(transfer);
    });
    for (; !waiting_.empty() && in_flight() < spec_.outstanding; waiting_.pop_front()) {
      start(*waiting_.front().copy, waiting_.front().endpoints);
    }
  });
}

}  // namespace tpusim
