// The vector unit, cycle by cycle. One register that is loaded, worked on and stored:
//
//   | set-up | load | ALU | transcendental | cross-lane | store |
//
// Each stage issues its operations in order, at its own rate, as soon as the stage before has the
// results of their iteration. So the stages work on different iterations at the same time.
#pragma once

#include <deque>
#include <functional>

#include "models/chip/command.h"
#include "models/kernel/completion.h"
#include "models/kernel/ticker.h"
#include "models/memory/vmem_banks.h"

namespace tpusim {

class VectorPipeline {
 public:
  /// Is told of each loop, no later than the cycle at which it ends.
  using Ended = std::function<void(Ticket ticket, Cycles end)>;

  VectorPipeline(const ChipSpec& chip, VmemBanks& banks, Ticker& ticker, Ended ended);

  /// Loops run one at a time, in order.
  void enqueue(const VectorLoop& loop, const VmemAddresses& addresses, Ticket ticket, Cycles now);
  void declare(SignalObserver& observer) const;

 private:
  struct Queued {
    VectorLoop loop;
    VmemAddresses addresses;
    Ticket ticket = 0;
    VmemBanks::Age issued;
  };
  /// A stage's progress through the oldest loop.
  struct Progress {
    /// The iterations that have reached the stage.
    int64_t admitted = 0;
    int64_t issued = 0;
    int64_t finished = 0;
    Cycles free;
    /// When each operation in flight has its result.
    std::deque<Cycles> results;
  };

  void issue(VectorStage stage, Cycles now);
  bool settle(Cycles now);
  void advance(Cycles now);

  const ChipSpec& chip_;
  VmemBanks& banks_;
  Ticker& ticker_;
  Ended ended_;
  std::deque<Queued> queue_;
  /// When the oldest loop's set-up ends.
  Cycles start_;
  PerVectorStage<Progress> progress_;
  /// The operations that each stage has issued in this cycle.
  PerVectorStage<int64_t> issuing_;
};

}  // namespace tpusim
