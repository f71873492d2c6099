#include "models/link/link.h"

#include <algorithm>
#include <cmath>
#include "models/base/integer.h"
#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

namespace {

/// One is read while the other is on the link.
constexpr int kBuffers = 2;

}  // namespace

Links::Links(const sc_core::sc_module_name& name, const LinkSpec& spec, const DmaSpec& dma,
             PortBandwidth buffers, bool ideal_memory, Clock clock, CompletionSink& sink,
             LinkObserver& observer)
    : sc_module(name),
      spec_(spec),
      clock_(clock),
      sink_(sink),
      observer_(observer),
      buffers_("buffers", clock, Room(), buffers),
      dma_("dma", dma, ideal_memory, clock, *this) {
  dma_.inner.bind(buffers_.socket);
  SC_METHOD(step_due);
  sensitive << alarms_.event();
  dont_initialize();
}

void Links::start(const Collective& collective) {
  observer_.collective_changed(collective, +1);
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
  channel.strands.clear();
  channel.unfinished = collective.strands.size();
  for (const std::vector<Leg>& legs : collective.strands) {
    later(spec_.setup, new_chunk(channel.strands.emplace_back(Strand{&collective, &legs})),
          Step::BeginLeg);
  }
}

void Links::end(Channel& channel) {
  const Collective* collective = channel.queue.front();
  channel.queue.pop_front();
  observer_.collective_changed(*collective, -1);
  if (const std::optional<Ticket> waiting = unmatched_[collective]) {
    unmatched_.erase(collective);
    sink_.complete(*waiting);
  }
  if (!channel.queue.empty()) {
    begin(channel);
  }
}

void Links::begin_leg(Strand& strand) {
  if (strand.leg == strand.legs->size()) {
    if (Channel& channel = channels_[strand.collective->channel]; --channel.unfinished == 0) {
      end(channel);
    }
    return;
  }
  strand.chunks = (*strand.legs)[strand.leg].chunks();
  strand.begun = strand.arrived = 0;
  for (int buffer = 0; buffer < kBuffers; ++buffer) {
    read_next(strand);
  }
}

void Links::read_next(Strand& strand) {
  if (strand.begun == strand.chunks) {
    return;
  }
  const int64_t bytes = (*strand.legs)[strand.leg].bytes.count();
  const int64_t from = mul_div(bytes, strand.begun++, strand.chunks);
  const Ticket ticket = new_chunk(strand);
  Chunk& chunk = chunks_[ticket];
  chunk.step = Step::Send;
  chunk.copy.pattern = {strand.collective->source + static_cast<uint64_t>(from),
                        Bytes(mul_div(bytes, strand.begun, strand.chunks) - from)};
  dma_.issue(chunk.copy, ticket);
}

void Links::take_step(Ticket ticket) {
  Chunk& chunk = chunks_.at(ticket);
  Strand& strand = *chunk.strand;
  if (chunk.step == Step::BeginLeg) {
    chunks_.erase(ticket);
    begin_leg(strand);
    return;
  }
  const Leg& leg = (*strand.legs)[strand.leg];
  const bool is_dcn = leg.link == kDcnLink;
  if (chunk.step == Step::Send) {
    const double rate = is_dcn ? spec_.dcn_bandwidth.real()
                               : spec_.bandwidth.real() * real(spec_.payload_percent) / 100;
    const double time = chunk.copy.pattern.bytes().real() * leg.load / rate * kPicosecondsPerSecond;
    Picoseconds& free = free_[leg.link];
    free = std::max(free, time_now()) + Picoseconds(std::llround(std::min(time, 0x1p62)));
    later(free - time_now(), ticket, Step::Release);
  } else if (chunk.step == Step::Release) {
    later((is_dcn ? spec_.dcn_latency : spec_.latency) * leg.hops, ticket, Step::Write);
    read_next(strand);
  } else if (chunk.step == Step::Write) {
    chunk.step = Step::Arrive;
    chunk.copy.payload = Payload::WriteBack;
    chunk.copy.pattern.address += strand.collective->destination - strand.collective->source;
    dma_.issue(chunk.copy, ticket);
  } else {
    chunks_.erase(ticket);
    if (++strand.arrived == strand.chunks) {
      ++strand.leg;
      begin_leg(strand);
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

void Links::step_due() {
  Kernel::guarded([this] { alarms_.take_due([this](Ticket ticket) { take_step(ticket); }); });
}

void Links::later(Picoseconds delay, Ticket ticket, Step step) {
  chunks_.at(ticket).step = step;
  alarms_.add(clock_.edge(clock_.cycle_at(time_now() + delay)), ticket);
}

Ticket Links::new_chunk(Strand& strand) {
  chunks_[next_chunk_] = {&strand};
  return next_chunk_++;
}

}  // namespace tpusim
