#pragma once

#include <deque>
#include <map>
#include <queue>
#include <vector>

#include "models/base/clock.h"
#include "models/kernel/signal_observer.h"
#include "models/noc/routes.h"

namespace tpusim {

/// The network flit by flit. In each cycle a link takes one flit, of the oldest transfer that has
/// one waiting for it. The routers' queues have no limit, so a full link holds up no other.
class ClockedNetwork {
 public:
  /// A transfer in the network. It must live until all of its flits have arrived.
  struct Message {
    /// A lower number is older.
    int64_t order = 0;
    /// Indexed by slice.
    const std::vector<RouteTree>* trees = nullptr;
    int64_t sent = 0;
    /// The flits that have arrived, for each of the transfer's cores.
    std::vector<int64_t> arrived;
  };

  ClockedNetwork(const NocSpec& spec, int64_t cores, Clock clock);

  Message open(const Traveller& traveller);
  /// Sends more of the message's flits, until it has sent `flits` in all.
  void send(Message& message, int64_t flits);
  /// Delivers the flits that arrive in this cycle, and moves one over each link that has any.
  void step(Cycles now);

  /// Declares the signals of one core's own links.
  void declare(SignalObserver& observer, int64_t core) const;

 private:
  struct Flit {
    Message* message;
    const RouteTree* tree;
    size_t hop;

    bool operator<(const Flit& other) const { return message->order > other.message->order; }
  };

  void forward(const Flit& flit);

  Routes routes_;
  Cycles hop_cycles_;
  int64_t opened_ = 0;
  std::map<Traveller, std::vector<RouteTree>> trees_;
  /// For each link, the flits that wait for it, and the last cycle in which it took one.
  std::vector<std::priority_queue<Flit>> queues_;
  std::vector<Cycles> last_busy_;
  Cycles now_;
  /// The links whose queues are not empty.
  std::vector<size_t> active_;
  /// The flits on the wires, each with the cycle in which it reaches the end of its hop.
  std::deque<std::pair<Cycles, Flit>> in_flight_;
};

}  // namespace tpusim
