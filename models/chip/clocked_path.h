#pragma once

#include <deque>
#include <list>
#include <optional>
#include <vector>

#include "models/chip/vmem.h"
#include "models/kernel/ticker.h"
#include "models/noc/clocked_network.h"

namespace tpusim {

/// A transfer's way over the network and through the cores' VMEMs, cycle by cycle. A load's data
/// crosses the network as the outer memory gives it, and is written as it arrives. A store's data
/// is read as the outer memory takes it, and then crosses.
class ClockedPath : public DmaPath {
 public:
  ClockedPath(const ChipSpec& chip, std::deque<Vmem>& vmems, Ticker& ticker);

  std::optional<Cycles> carry(const Passage& passage, const Arrived& arrived) override;
  void declare(SignalObserver& observer, int core) const;

 private:
  /// The words of a transfer in one core's VMEM.
  struct Leg {
    int core = 0;
    int64_t first_word = 0;
    VmemBanks::Age issued;
    int64_t asked = 0;
    int64_t moved = 0;
  };
  struct Journey {
    Passage passage;
    const Arrived* arrived = nullptr;
    int64_t words = 0;
    int64_t flits = 0;
    std::vector<Leg> legs;
    ClockedNetwork::Message message;
    /// The share of the data that the outer memory has given or taken.
    double released = 0;
  };
  struct Port {
    /// The legs of the requests that are pending at the banks, oldest first.
    std::deque<Leg*> pending;
    Cycles last_request{-1};
  };

  void request(Cycles now);
  void ask_banks(Journey& journey, Cycles now);
  bool settle(Cycles now);

  const ChipSpec& chip_;
  std::deque<Vmem>& vmems_;
  Ticker& ticker_;
  std::optional<ClockedNetwork> network_;
  /// Oldest first.
  std::list<Journey> journeys_;
  std::vector<Port> ports_;
};

}  // namespace tpusim
