#include "models/noc/timed_network.h"

#include <algorithm>

namespace tpusim {

TimedNetwork::TimedNetwork(const NocSpec& spec, int64_t cores, Clock clock)
    : routes_(spec.topology, cores),
      flit_bytes_(spec.bandwidth.bytes_per_cycle(clock.frequency())),
      hop_cycles_(clock.cycles_of(spec.latency).real()),
      links_(routes_.links()),
      footprints_(known_footprints(spec.topology, cores)),
      passed_(routes_.links()) {}

std::shared_ptr<TimedNetwork::Footprints> TimedNetwork::known_footprints(NocTopology topology,
                                                                         int64_t cores) {
  static thread_local std::pair<NocTopology, int64_t> shape;
  static thread_local std::shared_ptr<Footprints> footprints;
  if (std::exchange(shape, {topology, cores}) != std::pair(topology, cores)) {
    footprints = std::make_shared<Footprints>();
  }
  return footprints;
}

void TimedNetwork::cross(Passage& passage) {
  const Footprint& uses = footprint(traveller_of(passage));
  const double flits = std::ceil(passage.bytes.real() / flit_bytes_);
  const Calendar::Service source{passage.end, (passage.begin + passage.end) / 2};
  for (const LinkUse& use : uses) {
    passed_[use.link] = source;
  }
  // Flits are taken to arrive evenly, at the right mean time and up to the right end.
  const auto begin_of = [&](const Calendar::Service& arrival) {
    return std::clamp(2 * arrival.mean - arrival.end, passage.begin, arrival.end);
  };
  Calendar::Service last = source;
  for (const LinkUse& use : uses) {
    Calendar::Service arrival = source;
    for (const auto& [feeder, part] : use.feeders) {
      arrival = {std::max(arrival.end, passed_[feeder].end),
                 arrival.mean + part * (passed_[feeder].mean - source.mean)};
    }
    const Calendar::Service served =
        links_[use.link].book(passage.issued, {flits * use.share, begin_of(arrival), arrival.end});
    passed_[use.link] = {served.end + hop_cycles_, served.mean + hop_cycles_};
    last = passed_[use.link].end > last.end ? passed_[use.link] : last;
  }
  passage.begin = begin_of(last);
  passage.end = last.end;
}

const TimedNetwork::Footprint& TimedNetwork::footprint(const Traveller& traveller) {
  const auto [known, is_new] = footprints_->try_emplace(traveller);
  if (!is_new) {
    return known->second;
  }
  std::map<size_t, LinkUse> uses;
  for (int64_t slice = 0; slice < routes_.slices(); ++slice) {
    const std::vector<RouteTree::Hop> hops = routes_.tree(traveller, slice).hops;
    std::vector<int64_t> hops_left(hops.size(), 1);
    for (size_t at = hops.size(); at-- > 0;) {
      for (const size_t next : hops[at].next) {
        hops_left[at] = std::max(hops_left[at], hops_left[next] + 1);
        if (const size_t link = hops[next].link; routes_.first_alike(link) == link) {
          LinkUse& use = uses.try_emplace(link, LinkUse{link}).first->second;
          use.share += 1;
          use.hops_left = std::max(use.hops_left, hops_left[next]);
          if (at > 0) {
            use.feeders[routes_.first_alike(hops[at].link)] += 1;
          }
        }
      }
    }
  }
  for (auto& [link, use] : uses) {
    for (auto& [feeder, part] : use.feeders) {
      part /= use.share;
    }
    use.share /= real(routes_.slices());
    known->second.push_back(std::move(use));
  }
  std::ranges::stable_sort(known->second, std::greater(), &LinkUse::hops_left);
  return known->second;
}

}  // namespace tpusim
