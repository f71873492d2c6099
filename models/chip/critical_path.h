// The chain of commands that decides when a run ends. Each command continues the chain of the one
// that it really waited for: the last of those that it depends on, or the one ahead of it in its
// unit.
//
//   HBM      |== load 0 ==|== load 1 ==|== load 2 ==|                 |== store ==|
//   arrays                |- block 0 -|  |- block 1 -|
//                                                   |=== block 2 ====|
//
// A chain is kept as its totals, so host memory grows with the layers and not with the commands.
#pragma once

#include <deque>
#include <vector>

#include <map>
#include <utility>
#include "models/array/array_model.h"
#include "models/chip/activity.h"
#include "models/chip/command.h"

namespace tpusim {

/// Accounts for every cycle from the start of the run to `end`.
struct Chain {
  Cycles end;
  /// The turn that `end` lies in, the cycles within it, and the link that has those before.
  size_t turn = 0;
  PerWait<Cycles> cycles;
  int64_t earlier = -1;
};

class CriticalPath {
 public:
  explicit CriticalPath(const ChipSpec& chip);

  /// From `now` on, cycles are this layer's. A layer has a turn each time that it runs.
  void begin_turn(size_t layer, Cycles now) { turns_.push_back({layer, now}); }

  /// That of the command that finished last, which is what any command that starts now waited for.
  [[nodiscard]] const Chain& latest() const { return latest_; }

  void launched(Cycles now) { extend(latest_, Wait::Launch, now); }
  /// As LinkObserver's.
  void collective_changed(const Collective& collective, int change, Cycles now);
  /// `started` is what latest() was at the command's start. `streaming` is that of a multiply.
  void finished(const Command& command, const Chain& started, const PeriodicInterval& streaming,
                Cycles now);

  /// Shares the chain of the last command among the layers.
  void book(std::vector<Activity>& layers) const;

 private:
  struct Turn {
    size_t layer;
    Cycles begin;
  };
  /// A chain's cycles in one turn that is over.
  struct Link {
    size_t turn;
    PerWait<Cycles> cycles;
    int64_t earlier;
  };

  void extend(Chain& chain, Wait wait, Cycles until);
  const Chain& transferred(const Copy& copy, const Chain& started, Cycles now);
  const Chain& multiplied(Chain& arrays, const Chain& started, const PeriodicInterval& streaming,
                          Cycles now);

  Cycles hbm_latency_;
  Cycles shared_latency_;
  /// From the start of a block on idle arrays to its first operands.
  Cycles array_load_;
  std::vector<Turn> turns_{{0, Cycles(0)}};
  std::deque<Link> closed_;
  Chain latest_;
  // Of the command that each unit finished last.
  Chain hbm_;
  Chain shared_reads_;
  Chain shared_writes_;
  /// By channel, with the collectives that are queued on it.
  std::map<int, std::pair<Chain, int>> links_;
  std::vector<Chain> arrays_;
  std::vector<Chain> vectors_;
};

}  // namespace tpusim
