#include "models/link/link.h"

#include <algorithm>
#include <cmath>
#include "models/base/integer.h"
#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

Links::Links(const sc_core::sc_module_name& name, const LinkSpec& spec, BytesPerSecond host,
             const DmaSpec& dma, PortBandwidth hbm, PortBandwidth buffers, Ideal ideal, Clock clock,
             CompletionSink& sink, LinkObserver& observer)
    : sc_module(name),
      spec_(spec),
      host_(host),
      ideal_(ideal),
      clock_(clock),
      sink_(sink),
      observer_(observer),
      buffers_(buffers, clock),
      dma_("dma", dma, hbm, ideal.memory ? nullptr : &buffers_, clock, *this) {
  SC_METHOD(take_due_actions);
  sensitive << alarms_.event();
  dont_initialize();
}

void Links::start(const Collective& collective) {
  observer_.collective_changed(collective, CollectiveEvent::Queued);
  Channel& channel = channels_[collective.channel];
  channel.queue.push_back(&collective);
  if (channel.queue.size() == 1) {
    begin(channel);
  }
}

void Links::await(const Collective& collective, Ticket ticket) {
  if (unmatched_.erase(&collective) > 0) {
    sink_.complete(ticket);
  } else {
    unmatched_[&collective] = ticket;
  }
}

void Links::begin(Channel& channel) {
  const Collective& collective = *channel.queue.front();
  observer_.collective_changed(collective, CollectiveEvent::Began);
  if (has_ideal_wires(collective) && ideal_.memory) {
    end(channel);
    return;
  }
  channel.rings.clear();
  channel.unfinished = collective.rings.size();
  for (const std::vector<RingStep>& steps : collective.rings) {
    RingState& ring = channel.rings.emplace_back(RingState{&collective, &steps});
    const bool is_buffered = stays_on_chip(steps);
    for (const RingStep& step : steps) {
      ring.progress.push_back({.chunks = step.chunks()});
      ring.buffered += is_buffered ? step.bytes : Bytes(0);
    }
    schedule(spec_.setup, new_chunk(ring, 0), Action::Begin);
  }
}

void Links::end(Channel& channel) {
  const Collective* collective = channel.queue.front();
  channel.queue.pop_front();
  observer_.collective_changed(*collective, CollectiveEvent::Ended);
  if (const std::optional<Ticket> waiting = unmatched_[collective]) {
    unmatched_.erase(collective);
    sink_.complete(*waiting);
  }
  if (!channel.queue.empty()) {
    begin(channel);
  }
}

/// Begins each of the step's chunks that has its data and a free buffer. Past the last step, ends
/// the ring once all has arrived.
void Links::advance(RingState& ring, size_t step) {
  const StepState before =
      step > 0 ? ring.progress[step - 1] : StepState{.chunks = 1, .arrived = 1};
  if (step == ring.progress.size()) {
    Channel& channel = channels_[ring.collective->channel];
    if (before.arrived == before.chunks && --channel.unfinished == 0) {
      end(channel);
    }
    return;
  }
  StepState& own = ring.progress[step];
  const int64_t bytes = (*ring.steps)[step].bytes.count();
  while (own.begun - own.sent < RingStep::kBuffers &&
         (own.begun + 1) * before.chunks <= before.arrived * own.chunks) {
    const int64_t from = mul_div(bytes, own.begun++, own.chunks);
    const Ticket ticket = new_chunk(ring, step);
    Chunk& chunk = chunk_of(ticket);
    chunk.action = Action::Send;
    chunk.bytes = Bytes(mul_div(bytes, own.begun, own.chunks) - from);
    chunk.copy.pattern = {ring.collective->source + static_cast<uint64_t>(from),
                          std::max(chunk.bytes, ring.buffered)};
    access_memory(ticket, (*ring.steps)[step].link != kLinkFromHost &&
                              (ring.buffered == Bytes(0) || step == 0));
  }
}

/// The chunk takes its next action when its copy has ended, or at once if it needs no copy.
void Links::access_memory(Ticket ticket, bool is_needed) {
  if (is_needed) {
    dma_.issue(chunk_of(ticket).copy, std::array{Endpoint{.ticket = ticket}});
  } else {
    alarms_.add(time_now(), ticket);
  }
}

void Links::take_action(Ticket ticket) {
  Chunk& chunk = chunk_of(ticket);
  RingState& ring = *chunk.ring;
  const size_t at = chunk.step;
  if (chunk.action == Action::Begin) {
    free_chunks_.push_back(ticket);
    advance(ring, 0);
    return;
  }
  const RingStep& step = (*ring.steps)[at];
  const bool is_dcn = step.link == kDcnLink;
  if (chunk.action == Action::Send && !has_ideal_wires(*ring.collective)) {
    Picoseconds& free = free_[step.link];
    free = std::max(free, time_now()) +
           Picoseconds(
               std::llround(std::min(wire_picoseconds(spec_, host_, step, chunk.bytes), 0x1p62)));
    schedule(free - time_now(), ticket, Action::Release);
  } else if (chunk.action == Action::Send || chunk.action == Action::Release) {
    schedule((is_dcn ? spec_.dcn_latency : spec_.latency) * step.hops, ticket, Action::Write);
    ++ring.progress[at].sent;
    observer_.chunk_sent(chunk.bytes);
    advance(ring, at);
  } else if (chunk.action == Action::Write) {
    chunk.action = Action::Arrive;
    chunk.copy.payload = Payload::WriteBack;
    chunk.copy.pattern.address += ring.collective->destination - ring.collective->source;
    access_memory(ticket, step.link != kLinkToHost &&
                              (ring.buffered == Bytes(0) || at + 1 == ring.progress.size()));
  } else {
    free_chunks_.push_back(ticket);
    ++ring.progress[at].arrived;
    advance(ring, at + 1);
  }
}

void Links::transfer_started(Ticket ticket) { observer_.chunk_changed(chunk_of(ticket).copy, +1); }

void Links::complete(Ticket ticket) {
  observer_.chunk_changed(chunk_of(ticket).copy, -1);
  alarms_.add(time_now(), ticket);
}

void Links::take_due_actions() {
  Kernel::guarded([this] { alarms_.take_due([this](Ticket ticket) { take_action(ticket); }); });
}

void Links::schedule(Picoseconds delay, Ticket ticket, Action action) {
  Chunk& chunk = chunk_of(ticket);
  chunk.action = action;
  delay = has_ideal_wires(*chunk.ring->collective) ? Picoseconds(0) : delay;
  alarms_.add(clock_.edge(clock_.cycle_at(time_now() + delay)), ticket);
}

Ticket Links::new_chunk(RingState& ring, size_t step) {
  if (free_chunks_.empty()) {
    free_chunks_.push_back(std::ssize(chunks_));
    chunks_.push_back(std::make_unique<Chunk>());
  }
  const Ticket ticket = free_chunks_.back();
  free_chunks_.pop_back();
  chunk_of(ticket) = {&ring, step};
  return ticket;
}

}  // namespace tpusim
