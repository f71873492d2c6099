#include "models/chip/sequencer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "models/kernel/kernel.h"

namespace tpusim {

Sequencer::Sequencer(const sc_core::sc_module_name& name, const ChipSpec& chip,
                     CommandSource& source, Ledger& ledger, bool watches_waits)
    : sc_module(name),
      clock_(chip.clock),
      launch_cycles_(clock_.cycle_at(chip.launch)),
      launch_time_(launch_cycles_),
      source_(source),
      ledger_(ledger),
      watches_waits_(watches_waits),
      window_(kWindowPerCore * std::bit_ceil(static_cast<size_t>(chip.simulated_cores()))) {
  source.watch(ledger);
  SC_METHOD(step);
  sensitive << changed_;
}

void Sequencer::declare(SignalObserver& observer, size_t core) const {
  const CoreState& state = cores_[core];
  for (size_t at = 0; at < kQueues; ++at) {
    const std::string name(kQueueNames.values[at]);
    const QueueState& queue = state.queues.values[at];
    observer.declare("queues", name + "_waiting",
                     [&queue] { return queue.fetched - queue.issued; });
    observer.declare("queues", name + "_running",
                     [&state, &queue, at] { return queue.issued - state.finished.values[at]; });
    observer.declare("semaphores", name + "_finished",
                     [&state, at] { return state.finished.values[at]; });
    observer.declare("semaphores", name + "_waits_for", [&state, &queue] {
      const bool is_blocked = state.finished.values[queue.blocker] < queue.blocked_until;
      return is_blocked ? static_cast<int64_t>(queue.blocker) + 1 : 0;
    });
  }
  observer.declare("semaphores", "kernels_finished", [this] { return kernels_finished_; });
}

void Sequencer::transfer_started(Ticket ticket) { ledger_.transfer_started(slot(ticket)); }

void Sequencer::complete(Ticket ticket) {
  Slot& done = slot(ticket);
  const Queue queue = done.command.queue;
  done.finished = true;
  ++completions_;
  ledger_.advance(cycle_now(clock_));
  ledger_.finished(done);
  if (done.command.next_layer >= 0) {
    ledger_.begin_layer(done.command.next_layer);
  }
  if (queue != Queue::Prefetch) {
    kernel(done.kernel).computing -= computes(queue) ? 1 : 0;
    if (--kernel(done.kernel).unfinished == 0) {
      wake_all();
    }
  }

  CoreState& state = cores_[static_cast<size_t>(done.command.core)];
  wake(state);
  for (Ticket& first = state.queues[queue].first_unfinished;
       first != kNoTicket && slot(first).finished; first = slot(first).next_in_queue) {
    ++state.finished[queue];
  }
  // Issue waits for one delta cycle, so that its order does not depend on which unit reported
  // first.
  changed_.notify(sc_core::SC_ZERO_TIME);
}

void Sequencer::step() {
  Kernel::guarded([this] {
    while (oldest_ < fetched_ && slot(oldest_).finished) {
      ++oldest_;
    }
    fetch();
    const Cycles now = cycle_now(clock_);
    retire_kernels();
    if (!done() && holds_back(now)) {
      changed_.notify(delay_until(clock_, host_time_.value_or(launch_time_)));
      return;
    }
    ledger_.advance(now);
    issuing_.swap(awake_);
    if (issuing_.size() > 1) {
      std::ranges::sort(issuing_);
    }
    for (CoreState* state : issuing_) {
      state->is_awake = false;
      issue_ready(*state);
    }
    issuing_.clear();
    if (watches_waits_) {
      ledger_.await(awaited_by_arrays());
    }
  });
}

// A kernel that the host issues on its own waits for the host, and then for its launch:
//
//   host    | issues 1 | issues 2 | issues 3 |
//   chip    |L|  0  |  |L|        1             |L|  2  |L| 3 |
bool Sequencer::holds_back(Cycles now) {
  if (host_time_ && now >= *host_time_) {
    ledger_.advance(now);
    ledger_.await_host(false);
    host_time_.reset();
  }
  if (kernels_.empty()) {
    return false;
  }
  KernelStart& next = kernels_.front().start;
  if (const std::optional<Cycles> issued = std::exchange(next.issued, std::nullopt)) {
    const Cycles wait = std::max(Cycles(0), *issued - source_.host_time(next.layer, now));
    launch_time_ = now + wait + launch_cycles_;
    if (wait > Cycles(0)) {
      ledger_.await_host(true);
      host_time_ = now + wait;
    }
    ledger_.await(nullptr);
  }
  return now < launch_time_;
}

void Sequencer::fetch() {
  while (!ended_ && fetched_ - oldest_ < std::ssize(window_)) {
    Slot& next = slot(fetched_);
    const Command& command = next.command;
    if (!source_.next(next.command)) {
      ended_ = true;
    } else if (const auto* start = std::get_if<KernelStart>(&command.work)) {
      kernels_.push_back({*start});
    } else {
      next.is_issued = next.finished = false;
      next.next_in_queue = kNoTicket;
      next.kernel = kernels_fetched() - 1;
      kernels_.back().unfinished += command.queue == Queue::Prefetch ? 0 : 1;
      kernels_.back().computing += computes(command.queue) ? 1 : 0;
      CoreState& state = cores_[static_cast<size_t>(command.core)];
      QueueState& queue = state.queues[command.queue];
      (queue.first_unfinished == kNoTicket ? queue.first_unfinished
                                           : slot(queue.last).next_in_queue) = fetched_;
      if (queue.first_waiting == kNoTicket) {
        queue.first_waiting = fetched_;
        wake(state);
      }
      ++queue.fetched;
      queue.last = fetched_++;
    }
  }
}

void Sequencer::retire_kernels() {
  const int64_t fully_fetched = kernels_fetched() - (ended_ ? 0 : 1);
  const int64_t before = kernels_computed_ + kernels_finished_;
  while (kernels_computed_ < fully_fetched && kernel(kernels_computed_).computing == 0) {
    ++kernels_computed_;
  }
  for (; kernels_finished_ < fully_fetched && kernels_.front().unfinished == 0;
       ++kernels_finished_) {
    kernels_.pop_front();
  }
  if (kernels_computed_ + kernels_finished_ > before) {
    wake_all();
  }
  if (!kernels_.empty()) {
    book_cycles_to(kernels_finished_);
  }
}

void Sequencer::wake(CoreState& state) {
  if (!std::exchange(state.is_awake, true)) {
    awake_.push_back(&state);
  }
}

void Sequencer::wake_all() {
  for (CoreState& state : cores_) {
    wake(state);
  }
}

void Sequencer::book_cycles_to(int64_t index) {
  if (index > booked_kernel_) {
    booked_kernel_ = index;
    ledger_.begin_layer(kernel(index).start.layer);
  }
}

bool Sequencer::has_met_waits(const CoreState& state, QueueState& queue) {
  const Slot& head = slot(queue.first_waiting);
  const Command& command = head.command;
  if (kernels_finished_ < command.after_kernels ||
      (computes(command.queue) && kernels_computed_ < head.kernel)) {
    return false;
  }
  for (size_t other = 0; other < kQueues; ++other) {
    if (state.finished.values[other] < command.after.values[other]) {
      queue.blocker = other;
      queue.blocked_until = command.after.values[other];
      return false;
    }
  }
  return has_finished(command.producer);
}

// Issues every ready command at the head of one of the core's queues, oldest first.
void Sequencer::issue_ready(CoreState& state) {
  std::array<Ticket, kQueues> ready{};
  size_t issued = 0;
  for (int64_t seen = -1;;) {
    // Unless some command has finished meanwhile, only the queue that issued has a new head.
    if (std::exchange(seen, completions_) == completions_) {
      ready[issued] = ready_head(state, issued);
    } else {
      for (size_t queue = 0; queue < kQueues; ++queue) {
        ready[queue] = ready_head(state, queue);
      }
    }
    issued = static_cast<size_t>(std::ranges::min_element(ready) - ready.begin());
    const Ticket ticket = ready[issued];
    if (ticket == kNoTicket) {
      return;
    }
    Slot& next = slot(ticket);
    state.queues.values[issued].first_waiting = next.next_in_queue;
    ++state.queues.values[issued].issued;
    if (computes(next.command.queue)) {
      book_cycles_to(next.kernel);
    }
    CoreUnit& unit = state.core->unit_for(next.command);
    next.is_issued = true;
    next.unit = unit.busy_unit(next.command);
    next.first_data = {};
    next.has_slot = false;
    ledger_.started(next);
    unit.issue(next.command, ticket);
  }
}

// Follows the waits of the first core's next block back to a command that is running. In a kernel
// that has no block left, the search starts from the core's oldest vector work instead.
const Sequencer::Slot* Sequencer::awaited_by_arrays() {
  if (ledger_.is_busy_on_first_core(Unit::Mxu)) {
    return nullptr;
  }
  const CoreState& state = cores_.front();
  Ticket next = state.queues[Queue::Matrix].first_unfinished;
  if (next == kNoTicket || slot(next).kernel > kernels_computed_) {
    next = std::min({next, state.queues[Queue::Prepare].first_unfinished,
                     state.queues[Queue::Finish].first_unfinished});
  }
  while (next != kNoTicket && !slot(next).is_issued) {
    // Of the unmet waits, the one on the oldest command is followed.
    const Ticket waiter = std::exchange(next, kNoTicket);
    for (size_t queue = 0; queue < kQueues; ++queue) {
      const Ticket first = state.queues.values[queue].first_unfinished;
      if (state.finished.values[queue] < slot(waiter).command.after.values[queue] &&
          first < waiter) {
        next = std::min(next, first);
      }
    }
  }
  // What remains is a wait for an earlier kernel, and so for that kernel's oldest command.
  for (Ticket ticket = oldest_; next == kNoTicket && ticket < fetched_; ++ticket) {
    const Slot& own = slot(ticket);
    next = own.is_issued && !own.finished && own.command.queue != Queue::Prefetch ? ticket : next;
  }
  return next == kNoTicket ? nullptr : &slot(next);
}

}  // namespace tpusim
