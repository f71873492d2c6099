#include "models/chip/clocked_path.h"

#include <algorithm>
#include <cmath>

#include "models/noc/timed_network.h"

namespace tpusim {
namespace {

/// How many of `count` equal pieces are whole in the share `done`.
int64_t whole_pieces(int64_t count, double done) {
  return done >= 1 ? count : static_cast<int64_t>(real(count) * done + 1e-9);
}

double share_done(int64_t done, int64_t all) { return all == 0 ? 1 : real(done) / real(all); }

}  // namespace

ClockedPath::ClockedPath(const ChipSpec& chip, std::deque<Vmem>& vmems, Ticker& ticker)
    : chip_(chip), vmems_(vmems), ticker_(ticker), ports_(vmems.size()) {
  if (chip.has_network()) {
    network_.emplace(chip.noc, chip.cores_on_network(), Clock(chip.clock));
  }
  ticker.add(Ticker::Phase::Request, [this](Cycles now) {
    request(now);
    return false;
  });
  ticker.add(Ticker::Phase::Settle, [this](Cycles now) { return settle(now); });
}

std::optional<Cycles> ClockedPath::carry(const Passage& passage, const Arrived& arrived) {
  Journey& journey =
      journeys_.emplace_back(Journey{passage, &arrived, chip_.vmem_words(passage.bytes)});
  for (const Endpoint& endpoint : passage.endpoints) {
    journey.legs.push_back(
        {endpoint.core, chip_.vmem_word_at(endpoint.address),
         vmems_[endpoint.core].banks.age_of_next(Cycles(whole_units(passage.issued)))});
  }
  if (network_) {
    const double flit_bytes = chip_.noc.bandwidth.bytes_per_cycle(chip_.clock);
    journey.flits = static_cast<int64_t>(std::ceil(passage.bytes.real() / flit_bytes));
    journey.message = network_->open(traveller_of(passage));
  }
  ticker_.wake();
  return std::nullopt;
}

void ClockedPath::request(Cycles now) {
  const double cycle_end = now.real() + 1;
  for (Journey& journey : journeys_) {
    const Passage& passage = journey.passage;
    if (now.count() + 1 >= whole_units(passage.end)) {
      journey.released = 1;
    } else if (cycle_end > passage.begin) {
      journey.released = (cycle_end - passage.begin) / (passage.end - passage.begin);
    }
    if (network_) {
      const double read = passage.is_store ? share_done(journey.legs[0].moved, journey.words) : 1;
      network_->send(journey.message,
                     whole_pieces(journey.flits, std::min(read, journey.released)));
    }
  }
  if (network_) {
    network_->step(now);
  }
  for (Journey& journey : journeys_) {
    ask_banks(journey, now);
  }
}

void ClockedPath::ask_banks(Journey& journey, Cycles now) {
  const bool has_crossed = network_ && !journey.passage.is_store;
  for (size_t at = 0; at < journey.legs.size(); ++at) {
    Leg& leg = journey.legs[at];
    Port& port = ports_[leg.core];
    VmemBanks& banks = vmems_[leg.core].banks;
    const double ready =
        has_crossed ? share_done(journey.message.arrived[at], journey.flits) : journey.released;
    if (port.last_request < now && banks.can_request(VmemPort::Dma) &&
        leg.asked < whole_pieces(journey.words, ready)) {
      banks.request(VmemPort::Dma, leg.first_word + leg.asked++, leg.issued);
      port.pending.push_back(&leg);
      port.last_request = now;
    }
  }
}

bool ClockedPath::settle(Cycles now) {
  for (size_t core = 0; core < ports_.size(); ++core) {
    if (vmems_[core].banks.take(VmemPort::Dma)) {
      ++ports_[core].pending.front()->moved;
      ports_[core].pending.pop_front();
    }
  }
  journeys_.remove_if([&](const Journey& journey) {
    const bool has_arrived =
        journey.released >= 1 &&
        std::ranges::all_of(journey.legs,
                            [&](const Leg& leg) { return leg.moved == journey.words; }) &&
        std::ranges::all_of(journey.message.arrived,
                            [&](int64_t flits) { return flits == journey.flits; });
    if (has_arrived) {
      (*journey.arrived)(now + Cycles(1));
    }
    return has_arrived;
  });
  return !journeys_.empty();
}

void ClockedPath::declare(SignalObserver& observer, int core) const {
  if (network_) {
    network_->declare(observer, core);
  }
}

}  // namespace tpusim
