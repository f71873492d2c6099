#include "models/noc/clocked_network.h"

#include <string>

namespace tpusim {

ClockedNetwork::ClockedNetwork(const NocSpec& spec, int64_t cores, Clock clock)
    : routes_(spec.topology, cores),
      hop_cycles_(clock.cycles_of(spec.latency)),
      queues_(routes_.links()),
      last_busy_(routes_.links(), Cycles(-1)) {}

ClockedNetwork::Message ClockedNetwork::open(const Traveller& traveller) {
  std::vector<RouteTree>& trees = trees_[traveller];
  while (std::ssize(trees) < routes_.slices()) {
    trees.push_back(routes_.tree(traveller, std::ssize(trees)));
  }
  return {opened_++, &trees, 0, std::vector<int64_t>(traveller.cores)};
}

// A message's flits go to the slices in turn, and each message begins at another slice.
void ClockedNetwork::send(Message& message, int64_t flits) {
  for (; message.sent < flits; ++message.sent) {
    forward({&message, &(*message.trees)[(message.order + message.sent) % routes_.slices()], 0});
  }
}

void ClockedNetwork::forward(const Flit& flit) {
  const RouteTree::Hop& passed = flit.tree->hops[flit.hop];
  if (passed.arrival >= 0) {
    ++flit.message->arrived[passed.arrival];
  }
  for (const size_t hop : passed.next) {
    const size_t link = flit.tree->hops[hop].link;
    if (queues_[link].empty()) {
      active_.push_back(link);
    }
    queues_[link].push({flit.message, flit.tree, hop});
  }
}

void ClockedNetwork::step(Cycles now) {
  now_ = now;
  for (; !in_flight_.empty() && in_flight_.front().first <= now; in_flight_.pop_front()) {
    forward(in_flight_.front().second);
  }
  for (const size_t link : active_) {
    in_flight_.emplace_back(now + hop_cycles_, queues_[link].top());
    queues_[link].pop();
    last_busy_[link] = now;
  }
  std::erase_if(active_, [this](size_t link) { return queues_[link].empty(); });
}

void ClockedNetwork::declare(SignalObserver& observer, int64_t core) const {
  for (const bool is_store : {false, true}) {
    const std::string name = is_store ? "out" : "in";
    const size_t link = Routes::own_link(core, is_store);
    observer.declare("noc", name + "_busy", [=, this] { return last_busy_[link] == now_ ? 1 : 0; });
    observer.declare("noc", name + "_waiting", [=, this] { return std::ssize(queues_[link]); });
  }
  observer.declare("noc", "links_with_a_queue", [this] { return std::ssize(active_); });
}

}  // namespace tpusim
