#include "models/link/link.h"

#include <algorithm>
#include <cmath>
#include "models/base/integer.h"
#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

namespace {

/// Each ring is double-buffered: one chunk is read from HBM while the other is on the link.
constexpr int kBuffers = 2;

}  // namespace

Links::Links(const sc_core::sc_module_name& name, const LinkSpec& spec, const DmaSpec& dma,
             PortBandwidth hbm, PortBandwidth buffers, Ideal ideal, Clock clock,
             CompletionSink& sink, LinkObserver& observer)
    : sc_module(name),
      spec_(spec),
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
  if (ideal_.wires && ideal_.memory) {
    end(channel);
    return;
  }
  channel.rings.clear();
  channel.unfinished = collective.rings.size();
  for (const std::vector<RingStep>& steps : collective.rings) {
    schedule(spec_.setup, new_chunk(channel.rings.emplace_back(RingState{&collective, &steps})),
             Action::BeginStep);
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

void Links::begin_step(RingState& ring) {
  if (ring.step == ring.steps->size()) {
    if (Channel& channel = channels_[ring.collective->channel]; --channel.unfinished == 0) {
      end(channel);
    }
    return;
  }
  ring.chunks = (*ring.steps)[ring.step].chunks();
  ring.begun = ring.arrived = 0;
  for (int buffer = 0; buffer < kBuffers; ++buffer) {
    read_next(ring);
  }
}

void Links::read_next(RingState& ring) {
  if (ring.begun == ring.chunks) {
    return;
  }
  const int64_t bytes = (*ring.steps)[ring.step].bytes.count();
  const int64_t from = mul_div(bytes, ring.begun++, ring.chunks);
  const Ticket ticket = new_chunk(ring);
  Chunk& chunk = chunks_[ticket];
  chunk.action = Action::Send;
  chunk.copy.pattern = {ring.collective->source + static_cast<uint64_t>(from),
                        Bytes(mul_div(bytes, ring.begun, ring.chunks) - from)};
  dma_.issue(chunk.copy, std::array{Endpoint{.ticket = ticket}});
}

void Links::take_action(Ticket ticket) {
  Chunk& chunk = chunks_.at(ticket);
  RingState& ring = *chunk.ring;
  if (chunk.action == Action::BeginStep) {
    chunks_.erase(ticket);
    begin_step(ring);
    return;
  }
  const RingStep& step = (*ring.steps)[ring.step];
  const bool is_dcn = step.link == kDcnLink;
  if (chunk.action == Action::Send && !ideal_.wires) {
    const double rate = is_dcn ? spec_.dcn_bandwidth.real()
                               : spec_.bandwidth.real() * real(spec_.payload_percent) / 100;
    const double time =
        chunk.copy.pattern.bytes().real() * step.load / rate * kPicosecondsPerSecond;
    Picoseconds& free = free_[step.link];
    free = std::max(free, time_now()) + Picoseconds(std::llround(std::min(time, 0x1p62)));
    schedule(free - time_now(), ticket, Action::Release);
  } else if (chunk.action == Action::Send || chunk.action == Action::Release) {
    schedule((is_dcn ? spec_.dcn_latency : spec_.latency) * step.hops, ticket, Action::Write);
    read_next(ring);
  } else if (chunk.action == Action::Write) {
    chunk.action = Action::Arrive;
    chunk.copy.payload = Payload::WriteBack;
    chunk.copy.pattern.address += ring.collective->destination - ring.collective->source;
    dma_.issue(chunk.copy, std::array{Endpoint{.ticket = ticket}});
  } else {
    chunks_.erase(ticket);
    if (++ring.arrived == ring.chunks) {
      ++ring.step;
      begin_step(ring);
    }
  }
}

void Links::transfer_started(Ticket ticket) {
  observer_.chunk_changed(chunks_.at(ticket).copy, +1);
}

void Links::complete(Ticket ticket) {
  observer_.chunk_changed(chunks_.at(ticket).copy, -1);
  alarms_.add(time_now(), ticket);
}

void Links::take_due_actions() {
  Kernel::guarded([this] { alarms_.take_due([this](Ticket ticket) { take_action(ticket); }); });
}

void Links::schedule(Picoseconds delay, Ticket ticket, Action action) {
  chunks_.at(ticket).action = action;
  alarms_.add(clock_.edge(clock_.cycle_at(time_now() + (ideal_.wires ? Picoseconds(0) : delay))),
              ticket);
}

Ticket Links::new_chunk(RingState& ring) {
  chunks_[next_chunk_] = {&ring};
  return next_chunk_++;
}

}  // namespace tpusim
