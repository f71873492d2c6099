#include "models/chip/sequencer.h"

#include <algorithm>
#include <bit>

#include "models/kernel/kernel.h"

namespace tpusim {

Sequencer::Sequencer(const sc_core::sc_module_name& name, const ChipSpec& chip,
                     CommandSource& source, Ledger& ledger)
    : sc_module(name),
      clock_(chip.clock),
      launch_time_(clock_.cycle_at(chip.launch)),
      source_(source),
      ledger_(ledger),
      window_(kWindowPerCore * std::bit_ceil(static_cast<size_t>(chip.cores))) {
  SC_METHOD(step);
  sensitive << changed_;
  SC_METHOD(end_launch);
  sensitive << launched_;
  dont_initialize();
}

void Sequencer::transfer_started(Ticket ticket) { ledger_.transfer_started(slot(ticket).command); }

void Sequencer::complete(Ticket ticket) {
  Slot& done = slot(ticket);
  done.finished = true;
  ledger_.advance(cycle_now(clock_));
  ledger_.finished(done.command);

  CoreState& state = cores_[static_cast<size_t>(done.command.core)];
  state.core->vmem().release(done.command.releases);
  std::deque<Ticket>& running = state.queues[done.command.queue].running;
  while (!running.empty() && slot(running.front()).finished) {
    running.pop_front();
    ++state.finished[done.command.queue];
  }
  // A delta later, so that the order of issue does not depend on which unit reported first.
  changed_.notify(sc_core::SC_ZERO_TIME);
}

void Sequencer::step() {
  Kernel::guarded([this] {
    while (oldest_ < fetched_ && slot(oldest_).finished) {
      ++oldest_;
    }
    fetch();
    ledger_.advance(cycle_now(clock_));
    if (at_launch_ && !launching_ && oldest_ == fetched_ - 1) {
      launch();
    }
    for (CoreState& state : cores_) {
      issue_ready(state);
    }
  });
}

void Sequencer::fetch() {
  while (!ended_ && !at_launch_ && fetched_ - oldest_ < std::ssize(window_)) {
    Slot& next = slot(fetched_);
    if (!source_.next(next.command)) {
      ended_ = true;
      return;
    }
    next.finished = false;
    at_launch_ = std::holds_alternative<Launch>(next.command.work);
    if (!at_launch_) {
      CoreState& state = cores_[static_cast<size_t>(next.command.core)];
      state.queues[next.command.queue].waiting.push_back(fetched_);
    }
    ++fetched_;
  }
}

void Sequencer::launch() {
  launching_ = true;
  ledger_.started(slot(oldest_).command);
  launched_.notify(delay_until(clock_, cycle_now(clock_) + launch_time_));
}

void Sequencer::end_launch() {
  slot(oldest_).finished = true;
  at_launch_ = launching_ = false;
  for (CoreState& state : cores_) {
    state.finished = {};
  }
  step();
}

// Of the queues' heads that are ready, the oldest goes first.
void Sequencer::issue_ready(CoreState& state) {
  const auto ready = [&](Ticket ticket) {
    return std::ranges::equal(state.finished.values, slot(ticket).command.after.values,
                              std::ranges::greater_equal());
  };
  while (true) {
    QueueState* first = nullptr;
    for (QueueState& queue : state.queues.values) {
      if (!queue.waiting.empty() &&
          (first == nullptr || queue.waiting.front() < first->waiting.front()) &&
          ready(queue.waiting.front())) {
        first = &queue;
      }
    }
    if (first == nullptr) {
      return;
    }
    const Ticket ticket = first->waiting.front();
    first->waiting.pop_front();
    first->running.push_back(ticket);
    const Command& command = slot(ticket).command;
    state.core->vmem().claim(command.claims);
    ledger_.vmem_holds(state.core->vmem().occupancy());
    ledger_.started(command);
    state.core->issue(command, ticket);
  }
}

}  // namespace tpusim
