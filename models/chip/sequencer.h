#pragma once

#include <deque>
#include <vector>

#include "models/chip/command.h"
#include "models/chip/core.h"
#include "models/chip/ledger.h"

namespace tpusim {

/// Fetches commands into a window, and issues each to its unit once what it waits for is done.
class Sequencer : public sc_core::sc_module, public CompletionSink {
 public:
  Sequencer(const sc_core::sc_module_name& name, const ChipSpec& chip, CommandSource& source,
            Ledger& ledger);

  void attach(Core& core) { cores_.push_back({&core}); }
  void transfer_started(Ticket ticket) override;
  void complete(Ticket ticket) override;

  /// Whether the source has ended and all of its commands have finished.
  [[nodiscard]] bool done() const { return ended_ && oldest_ == fetched_; }

 private:
  SC_HAS_PROCESS(Sequencer);

  /// Only the host's memory depends on this: a program's own waits keep a core within a few blocks.
  static constexpr size_t kWindowPerCore = 256;

  struct Slot {
    Command command;
    bool finished = false;
  };
  struct QueueState {
    std::deque<Ticket> waiting;
    std::deque<Ticket> running;
  };
  struct CoreState {
    Core* core;
    PerQueue<QueueState> queues;
    PerQueue<int64_t> finished;
  };

  Slot& slot(Ticket ticket) { return window_[static_cast<size_t>(ticket) & (window_.size() - 1)]; }
  void step();
  void fetch();
  void launch();
  void end_launch();
  void issue_ready(CoreState& state);

  Clock clock_;
  Cycles launch_time_;
  CommandSource& source_;
  Ledger& ledger_;
  std::vector<CoreState> cores_;
  std::vector<Slot> window_;
  Ticket oldest_ = 0;
  Ticket fetched_ = 0;
  /// The last command fetched is a launch, which has not finished.
  bool at_launch_ = false;
  bool launching_ = false;
  bool ended_ = false;
  sc_core::sc_event changed_;
  sc_core::sc_event launched_;
};

}  // namespace tpusim
