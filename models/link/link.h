#pragma once

#include <sysc/kernel/sc_module.h>
#include <array>
#include <deque>
#include <map>
#include <optional>
#include "models/base/clock.h"
#include "models/kernel/alarm_queue.h"
#include "models/kernel/completion.h"
#include "models/link/collective.h"
#include "models/link/link_spec.h"
#include "models/memory/dma.h"
#include "models/memory/sram.h"

namespace tpusim {

/// Hears what the links do behind the program.
class LinkObserver {
 public:
  virtual ~LinkObserver() = default;
  /// The change is +1 when it is queued or starts, and -1 when it ends.
  virtual void collective_changed(const Collective& collective, int change) = 0;
  virtual void chunk_changed(const Copy& copy, int change) = 0;
};

/// One device's links, with a DMA engine of their own. Every device runs the same program at the
/// same time, so a chunk from a neighbour arrives just as this device's own does next door:
///
///   HBM    | read 0 | read 1 |          | write 0 | read 2 |     | write 1 |
///   link            |      chunk 0      |      chunk 1           |      chunk 2      |
class Links : public sc_core::sc_module, private CompletionSink {
 public:
  Links(const sc_core::sc_module_name& name, const LinkSpec& spec, const DmaSpec& dma,
        PortBandwidth buffers, bool ideal_memory, Clock clock, CompletionSink& sink,
        LinkObserver& observer);

  auto& hbm_socket() { return dma_.outer; }

  /// The collective must live until it has been awaited.
  void start(const Collective& collective);
  void await(const Collective& collective, Ticket ticket);

 private:
  SC_HAS_PROCESS(Links);

  struct Strand {
    const Collective* collective = nullptr;
    const std::vector<Leg>* legs = nullptr;
    size_t leg = 0;
    /// Of that leg's chunks.
    int64_t chunks = 0;
    int64_t begun = 0;
    int64_t arrived = 0;
  };

  /// What a chunk, or a strand, does next.
  enum class Step : uint8_t { BeginLeg, Send, Release, Write, Arrive };

  struct Chunk {
    Strand* strand = nullptr;
    Step step = Step::BeginLeg;
    Copy copy;
  };

  struct Channel {
    std::deque<const Collective*> queue;
    /// Of the first in the queue.
    std::deque<Strand> strands;
    size_t unfinished = 0;
  };

  void transfer_started(Ticket ticket) override;
  void complete(Ticket ticket) override;

  void begin(Channel& channel);
  void end(Channel& channel);
  void begin_leg(Strand& strand);
  void read_next(Strand& strand);
  void take_step(Ticket ticket);
  void step_due();
  void later(Picoseconds delay, Ticket ticket, Step step);
  Ticket new_chunk(Strand& strand);

  LinkSpec spec_;
  Clock clock_;
  CompletionSink& sink_;
  LinkObserver& observer_;
  Sram buffers_;
  Dma dma_;
  std::array<Picoseconds, kDcnLink + 1> free_{};
  std::map<int, Channel> channels_;
  std::map<Ticket, Chunk> chunks_;
  Ticket next_chunk_ = 0;
  /// Collectives that are awaited and have not ended, with the ticket; or the reverse, without.
  std::map<const Collective*, std::optional<Ticket>> unmatched_;
  AlarmQueue<Ticket> alarms_;
};

}  // namespace tpusim
