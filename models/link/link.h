#pragma once

#include <sysc/kernel/sc_module.h>

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "models/base/clock.h"
#include "models/kernel/alarm_queue.h"
#include "models/kernel/completion.h"
#include "models/link/collective.h"
#include "models/link/link_spec.h"
#include "models/memory/dma.h"
#include "models/memory/sram.h"

namespace tpusim {

/// A collective is queued on its channel, begins when the channel is free, and ends.
enum class CollectiveEvent : uint8_t { Queued, Began, Ended };

/// Is told of the links' background activity.
class LinkObserver {
 public:
  virtual ~LinkObserver() = default;
  virtual void collective_changed(const Collective& collective, CollectiveEvent event) = 0;
  /// `change` is +1 when a chunk's copy starts, and -1 when it ends.
  virtual void chunk_changed(const Copy& copy, int change) = 0;
  /// A chunk has left its link.
  virtual void chunk_sent(Bytes bytes) = 0;
};

/// One device's links, with a DMA engine of their own. Every device runs the same program at the
/// same time, so a neighbour's chunk arrives here just as this device's chunk arrives at its
/// neighbour:
///
///   HBM    | read 0 | read 1 |          | write 0 | read 2 |     | write 1 |
///   link            |      chunk 0      |      chunk 1           |      chunk 2      |
///
/// A ring's next step begins as soon as a large enough share of the step before has arrived, so the
/// steps keep several links busy at once.
class Links : public sc_core::sc_module, private CompletionSink {
 public:
  /// The parts of a collective's path that take no time.
  struct Ideal {
    bool wires = false;
    bool memory = false;
    bool host = false;
  };

  Links(const sc_core::sc_module_name& name, const LinkSpec& spec, BytesPerSecond host,
        const DmaSpec& dma, PortBandwidth hbm, PortBandwidth buffers, Ideal ideal, Clock clock,
        CompletionSink& sink, LinkObserver& observer);

  auto& hbm_socket() { return dma_.outer; }

  /// The collective must live until it has been awaited.
  void start(const Collective& collective);
  void await(const Collective& collective, Ticket ticket);

 private:
  SC_HAS_PROCESS(Links);

  /// A step's chunks: how many there are, and how many have been read, sent and received.
  struct StepState {
    int64_t chunks = 0;
    int64_t begun = 0;
    int64_t sent = 0;
    int64_t arrived = 0;
  };

  /// The progress of one of a collective's rings.
  struct RingState {
    const Collective* collective = nullptr;
    const std::vector<RingStep>* steps = nullptr;
    std::vector<StepState> progress;
    /// All of the ring's bytes if they stay on the chip between steps, and otherwise 0.
    Bytes buffered;
  };

  /// What a chunk does next. Begin instead starts a ring, once the collective's setup is over.
  enum class Action : uint8_t { Begin, Send, Release, Write, Arrive };

  struct Chunk {
    RingState* ring = nullptr;
    size_t step = 0;
    Action action = Action::Begin;
    Bytes bytes;
    Copy copy;
  };

  struct Channel {
    std::deque<const Collective*> queue;
    /// The rings of the collective at the front of the queue, and how many of them have not
    /// finished.
    std::deque<RingState> rings;
    size_t unfinished = 0;
  };

  void transfer_started(Ticket ticket) override;
  void complete(Ticket ticket) override;

  void begin(Channel& channel);
  void end(Channel& channel);
  void advance(RingState& ring, size_t step);
  void access_memory(Ticket ticket, bool is_needed);
  void take_action(Ticket ticket);
  void take_due_actions();
  void schedule(Picoseconds delay, Ticket ticket, Action action);
  Ticket new_chunk(RingState& ring, size_t step);
  Chunk& chunk_of(Ticket ticket) { return *chunks_[static_cast<size_t>(ticket)]; }

  [[nodiscard]] bool has_ideal_wires(const Collective& collective) const {
    return collective.uses_host() ? ideal_.host : ideal_.wires;
  }

  LinkSpec spec_;
  BytesPerSecond host_;
  Ideal ideal_;
  Clock clock_;
  CompletionSink& sink_;
  LinkObserver& observer_;
  SramPort buffers_;
  Dma dma_;
  std::array<Picoseconds, kLinkFromHost + 1> free_{};
  std::map<int, Channel> channels_;
  /// A chunk's ticket is its index. The tickets of chunks that have arrived are used again.
  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::vector<Ticket> free_chunks_;
  /// Collectives that are awaited but have not ended, each with the waiting command's ticket; and
  /// collectives that have ended but are not yet awaited, with no ticket.
  std::map<const Collective*, std::optional<Ticket>> unmatched_;
  AlarmQueue<Ticket> alarms_;
};

}  // namespace tpusim
