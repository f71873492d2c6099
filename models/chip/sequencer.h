#pragma once

#include <deque>
#include <limits>
#include <vector>

#include "models/chip/command.h"
#include "models/chip/core.h"
#include "models/chip/ledger.h"

namespace tpusim {

/// Fetches commands into a window, and issues each to its unit once its dependencies have finished.
class Sequencer : public sc_core::sc_module, public CompletionSink {
 public:
  Sequencer(const sc_core::sc_module_name& name, const ChipSpec& chip, CommandSource& source,
            Ledger& ledger, bool watches_waits);

  void attach(Core& core) { cores_.push_back({&core}); }
  void transfer_started(Ticket ticket) override;
  void complete(Ticket ticket) override;

  /// Declares the signals of one core's queues, and of the counts that its commands wait on.
  void declare(SignalObserver& observer, size_t core) const;

  /// Whether the source has ended and all of its commands have finished.
  [[nodiscard]] bool done() const { return ended_ && oldest_ == fetched_; }

 private:
  SC_HAS_PROCESS(Sequencer);

  /// The commands fetched ahead for each core. A program's own waits keep a core within a few
  /// blocks of the oldest command, so the window limits only how early a kernel's first loads can
  /// start.
  static constexpr size_t kWindowPerCore = 256;
  static constexpr Ticket kNoTicket = std::numeric_limits<Ticket>::max();

  struct Slot : IssuedCommand {
    int64_t kernel = 0;
    /// The next command of the same queue, once that has been fetched.
    Ticket next_in_queue = kNoTicket;
    bool is_issued = false;
    bool finished = false;
  };
  /// The fetched commands of one queue, as a list through their slots:
  ///
  ///   first_unfinished -> ... -> first_waiting -> ... -> last
  struct QueueState {
    Ticket first_unfinished = kNoTicket;
    Ticket first_waiting = kNoTicket;
    Ticket last = kNoTicket;
    int64_t fetched = 0;
    int64_t issued = 0;
    /// The last wait that was found unmet: for `blocked_until` commands of the queue `blocker`.
    size_t blocker = 0;
    int64_t blocked_until = 0;
  };
  struct CoreState {
    Core* core;
    PerQueue<QueueState> queues;
    PerQueue<int64_t> finished;
    /// An event that the core's queues may be waiting for has happened, so the next step must check
    /// them.
    bool is_awake = false;
  };
  struct KernelState {
    KernelStart start;
    /// The kernel's fetched commands that have not finished: all but prefetches, and those in
    /// compute queues.
    int64_t unfinished = 0;
    int64_t computing = 0;
  };

  Slot& slot(Ticket ticket) { return window_[static_cast<size_t>(ticket) & (window_.size() - 1)]; }
  KernelState& kernel(int64_t index) { return kernels_[index - kernels_finished_]; }
  [[nodiscard]] int64_t kernels_fetched() const { return kernels_finished_ + std::ssize(kernels_); }
  [[nodiscard]] bool has_finished(int64_t index) const {
    return index < kernels_finished_ || kernels_[index - kernels_finished_].unfinished == 0;
  }
  void wake(CoreState& state);
  void wake_all();
  void step();
  void fetch();
  void retire_kernels();
  void book_cycles_to(int64_t index);
  bool holds_back(Cycles now);
  /// The command at the head of a queue if it can be issued, or else kNoTicket.
  Ticket ready_head(CoreState& state, size_t queue_index) {
    QueueState& queue = state.queues.values[queue_index];
    const bool may_be_ready = queue.first_waiting != kNoTicket &&
                              state.finished.values[queue.blocker] >= queue.blocked_until;
    return may_be_ready && has_met_waits(state, queue) ? queue.first_waiting : kNoTicket;
  }
  bool has_met_waits(const CoreState& state, QueueState& queue);
  void issue_ready(CoreState& state);
  const Slot* awaited_by_arrays();

  Clock clock_;
  Cycles launch_cycles_;
  /// No command is issued before `launch_time_`. While the chip waits for the host, `host_time_` is
  /// the end of that wait.
  Cycles launch_time_;
  std::optional<Cycles> host_time_;
  CommandSource& source_;
  Ledger& ledger_;
  bool watches_waits_;
  std::vector<CoreState> cores_;
  std::vector<CoreState*> awake_;
  std::vector<CoreState*> issuing_;
  std::vector<Slot> window_;
  Ticket oldest_ = 0;
  Ticket fetched_ = 0;
  int64_t completions_ = 0;
  /// The kernels that have not finished, oldest first.
  std::deque<KernelState> kernels_;
  int64_t kernels_finished_ = 0;
  int64_t kernels_computed_ = 0;
  /// The kernel that the ledger is booking cycles to.
  int64_t booked_kernel_ = -1;
  bool ended_ = false;
  sc_core::sc_event changed_;
};

}  // namespace tpusim
