#include "models/memory/dram/channel_controller.h"

#include <algorithm>
#include <utility>

namespace tpusim {

ChannelController::ChannelController(const HbmSpec& spec, int64_t channel, DramListener listener)
    : channel_(channel),
      queue_depth_(spec.queue_depth),
      listener_(std::move(listener)),
      banks_(spec),
      reads_(DramOp::Read, spec),
      writes_(DramOp::Write, spec),
      batcher_(spec),
      refresh_(banks_.timing().refi) {
  if (spec.refreshes_per_bank()) {
    rounds_.emplace(banks_.timing().refi, banks_.size());
  }
}

int64_t ChannelController::accept(const DramLocation& at, bool write, int64_t arrival,
                                  BurstTally* tally) {
  run_until(arrival);
  Scheduler& queue = write ? writes_ : reads_;
  while (queue.outside_bank_queues() == queue_depth_) {
    step(Choice::kNever);
    accept_from_ = issue_from_;
  }
  const size_t bank = banks_.index(at);
  queue.add(bank, {at.row, at.column, accept_from_, tally}, banks_.open_row(bank));
  if (tally != nullptr) {
    ++tally->queued;
  }
  return accept_from_;
}

void ChannelController::run_until(int64_t clock) {
  while (issue_from_ < clock && step(clock)) {
  }
  accept_from_ = std::max(accept_from_, clock);
  issue_from_ = std::max(issue_from_, clock);
}

void ChannelController::drain() {
  flush_writes();
  while (reads_.size() + writes_.size() > 0) {
    step(Choice::kNever);
  }
}

int64_t ChannelController::soonest_end(int64_t bursts, bool write) const {
  const TimingTable& timing = banks_.timing();
  return issue_from_ + (bursts - 1) * timing.burst + timing.data_end(write);
}

int64_t ChannelController::end_of_queue(bool write) const {
  const Scheduler& queue = write ? writes_ : reads_;
  const Choice first = queue.choose(banks_, issue_from_, /*unused_only=*/false);
  const auto gap = [&](DramOp from, DramOp to) {
    return banks_.timing().gaps[from][DramScope::Bank][to];
  };
  int64_t wait = first.clock == Choice::kNever ? 0 : first.clock - issue_from_;
  wait += first.op == DramOp::Precharge ? gap(DramOp::Precharge, DramOp::Activate) : 0;
  if (first.op == DramOp::Precharge || first.op == DramOp::Activate) {
    wait += gap(DramOp::Activate, write ? DramOp::Write : DramOp::Read);
  }
  return wait + soonest_end(queue.size(), write);
}

/// Takes the controller's next action if it begins before `limit`. A newly opened row is always
/// used before a bus turnaround or a refresh can close it, so every activate makes progress.
bool ChannelController::step(int64_t limit) {
  bool turning = batcher_.wants_turn(reads_.size(), writes_.size());
  while (turning && !banks_.any_unused()) {
    batcher_.turn(reads_.size(), writes_.size());
    turning = batcher_.wants_turn(reads_.size(), writes_.size());
  }
  if (rounds_) {
    return step_among(*rounds_, turning, limit);
  }
  Choice choice = serving().choose(banks_, issue_from_, turning);
  if (choice.clock >= refresh_.due()) {
    if (refresh_.due() >= limit) {
      return false;
    }
    if (!banks_.any_unused()) {
      const int64_t due = refresh_.due();
      // In an idle channel, one refresh that is on time leaves the same state as any number of
      // them, so the others are skipped.
      if (refresh() == due && choice.clock == Choice::kNever && !listener_) {
        refresh_.skip_to(limit);
      }
      return true;
    }
    choice = serving().choose(banks_, issue_from_, true);
  }
  if (choice.clock >= limit) {
    return false;
  }
  issue(choice);
  return true;
}

bool ChannelController::step_among(BankRounds& rounds, bool turning, int64_t limit) {
  const auto choose = [&] {
    return serving().choose(banks_, issue_from_, turning, rounds.refreshing());
  };
  Choice choice = choose();
  const int64_t from = std::max(issue_from_, rounds.due());
  if (!rounds.has_chosen() && from <= choice.clock && from < limit) {
    rounds.choose(banks_, serving(), from);
    choice = choose();
  }
  if (const size_t bank = rounds.refreshing(); rounds.has_chosen()) {
    const DramOp op = banks_.open_row(bank) == Banks::kClosed ? DramOp::Refresh : DramOp::Precharge;
    if (const int64_t clock = std::max(from, banks_.earliest(op, bank)); clock <= choice.clock) {
      choice = {clock, op, bank};
    }
  }
  if (choice.clock >= limit) {
    return false;
  }
  if (choice.op != DramOp::Refresh) {
    issue(choice);
    return true;
  }
  banks_.refresh(choice.bank, choice.clock);
  send(choice.op, choice.bank, choice.clock);
  const bool on_time = choice.clock == rounds.due();
  if (rounds.refreshed() && on_time && serving().size() == 0 && !listener_) {
    rounds.skip_to(limit);
  }
  return true;
}

void ChannelController::issue(const Choice& choice) {
  if (choice.op == DramOp::Activate) {
    banks_.activate(choice.bank, serving().next(choice.bank).row, choice.clock);
    send(choice.op, choice.bank, choice.clock);
    row_changed(choice.bank);
    ++statistics_.activates;
  } else if (choice.op == DramOp::Precharge) {
    precharge(choice.bank, choice.clock);
  } else {
    move_data(choice);
  }
}

void ChannelController::move_data(const Choice& choice) {
  const bool write = choice.op == DramOp::Write;
  const Burst burst = serving().take(choice.bank);
  banks_.access(choice.op, choice.bank, choice.clock);
  batcher_.served(writes_.size());
  if (rounds_) {
    rounds_->used(choice.bank, choice.clock);
  }
  send(choice.op, choice.bank, choice.clock, burst.column);

  const int64_t end = choice.clock + banks_.timing().data_end(write);
  statistics_.last_clock = end;
  if (write) {
    ++statistics_.write_bursts;
  } else {
    ++statistics_.read_bursts;
    statistics_.read_latency_sum += end - burst.accepted;
  }
  if (burst.tally != nullptr) {
    *burst.tally = {burst.tally->queued - 1, end};
  }
}

/// Closes each open row as soon as its timing allows, refreshes all banks, and returns the clock of
/// the REF.
int64_t ChannelController::refresh() {
  issue_from_ = std::max(issue_from_, refresh_.due());
  while (true) {
    Choice first;
    for (size_t bank = 0; bank < banks_.size(); ++bank) {
      const int64_t clock = banks_.earliest(DramOp::Precharge, bank);
      if (banks_.open_row(bank) != Banks::kClosed && clock < first.clock) {
        first = {clock, DramOp::Precharge, bank};
      }
    }
    if (first.clock == Choice::kNever) {
      break;
    }
    precharge(first.bank, std::max(issue_from_, first.clock));
  }
  const int64_t clock = std::max(issue_from_, banks_.earliest(DramOp::Refresh, 0));
  banks_.refresh(0, clock);
  send(DramOp::Refresh, 0, clock);
  refresh_.advance();
  return clock;
}

void ChannelController::precharge(size_t bank, int64_t clock) {
  send(DramOp::Precharge, bank, clock);
  banks_.precharge(bank, clock);
  row_changed(bank);
}

void ChannelController::row_changed(size_t bank) {
  reads_.row_changed(bank, banks_.open_row(bank));
  writes_.row_changed(bank, banks_.open_row(bank));
}

void ChannelController::send(DramOp op, size_t bank, int64_t clock, int64_t column) {
  issue_from_ = clock + 1;
  if (listener_) {
    DramLocation at = banks_.location(bank);
    at.channel = channel_;
    at.column = column;
    listener_({op, clock, at});
  }
}

}  // namespace tpusim
