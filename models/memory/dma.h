#pragma once

#include <tlm_utils/simple_initiator_socket.h>

#include <array>
#include <deque>
#include <memory>
#include <systemc>
#include <vector>

#include "models/kernel/alarm_queue.h"
#include "models/memory/copy.h"
#include "models/memory/dma_path.h"
#include "models/memory/memory_spec.h"
#include "models/memory/tile_cache.h"

namespace tpusim {

/// A DMA engine between an outer memory and a path on the chip. Descriptors start in the order of
/// their arrival. Each becomes one TLM transaction to the outer memory, and ends when that has
/// ended and the path has carried its data.
class Dma : public sc_core::sc_module {
 public:
  tlm_utils::simple_initiator_socket<Dma> outer{"outer"};

  /// `read_rate` is the outer memory's peak. Without a `path`, every transfer ends at once.
  Dma(const sc_core::sc_module_name& name, const DmaSpec& spec, PortBandwidth read_rate,
      DmaPath* path, Clock clock, CompletionSink& sink);
  ~Dma() override;

  [[nodiscard]] bool is_ideal() const { return path_ == nullptr; }
  [[nodiscard]] int64_t waiting() const { return std::ssize(waiting_); }
  [[nodiscard]] int64_t in_flight() const { return std::ssize(transfers_) - std::ssize(idle_); }

  /// Completes the ticket of each endpoint when the transfer ends. `copy` must live until then.
  void issue(const Copy& copy, std::span<const Endpoint> endpoints);

 private:
  SC_HAS_PROCESS(Dma);
  struct Transfer;
  struct Descriptor {
    const Copy* copy;
    std::vector<Endpoint> endpoints;
  };

  [[nodiscard]] double cycles_of(Picoseconds time) const {
    return time.real() * cycles_per_picosecond_;
  }
  void start(const Copy& copy, std::span<const Endpoint> endpoints);
  void pace(const Copy& copy, Passage& passage);
  void send(Transfer& transfer, Picoseconds last_data);
  tlm::tlm_sync_enum respond(tlm::tlm_generic_payload& transaction, tlm::tlm_phase& phase,
                             sc_core::sc_time& delay);
  void end_part(Transfer& transfer, Cycles end);
  void end_due();

  DmaSpec spec_;
  PortBandwidth read_rate_;
  DmaPath* path_;
  Clock clock_;
  double cycles_per_picosecond_;
  CompletionSink& sink_;
  std::deque<Descriptor> waiting_;
  std::vector<std::unique_ptr<Transfer>> transfers_;
  std::vector<Transfer*> idle_;
  /// When each payload's own port is free, and when the requests of loads and of stores are.
  PerPayload<double> port_free_{};
  std::array<double, 2> requests_free_{};
  /// When the cache's read port is free, and when its write port is.
  std::array<double, 2> cache_free_{};
  TileCache cache_{spec_.bus.cache};
  AlarmQueue<Transfer*> endings_;
};

}  // namespace tpusim
