// Runs a kernel's repeats and guards, and hands out its other instructions in order.
#pragma once

#include <vector>

#include "sim/program/kernel.h"

namespace tpusim::ir {

class Cursor {
 public:
  /// A repeat that is running.
  struct Loop {
    size_t position = 0;
    int64_t from = 0;
    int64_t to = 0;
    /// The value of steps() when the current iteration began, and the number of steps that the
    /// previous iteration took.
    int64_t steps_at_start = 0;
    int64_t steps_of_previous = 0;
  };

  /// The kernel must outlive the cursor.
  explicit Cursor(const Kernel& kernel) : kernel_(&kernel) {}

  /// Calls `visit` with each instruction other than a repeat or a guard. Stops and returns true
  /// when any repeat begins a further iteration, and returns false at the kernel's end.
  template <typename Visit>
  bool advance(Visit&& visit) {
    const std::vector<Instruction>& code = kernel_->code;
    while (position_ < code.size()) {
      const Instruction& instruction = code[position_++];
      if (const auto* guard = instruction.as<Guard>()) {
        position_ = holds(*guard) ? position_ : guard->end;
      } else if (const auto* repeat = instruction.as<Repeat>()) {
        enter(*repeat);
      } else if (instruction.as<EndRepeat>() == nullptr) {
        visit(instruction);
      } else if (next_iteration()) {
        return true;
      }
    }
    return false;
  }

  /// Skips `iterations` iterations of the innermost loop, and counts as many steps for each as the
  /// previous iteration took. At least one iteration must remain.
  void skip(int64_t iterations) {
    Loop& loop = loops_.back();
    counters_[loops_.size() - 1] += iterations;
    steps_ += iterations * loop.steps_of_previous;
    loop.steps_at_start = steps_;
  }

  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] int64_t value(const Affine& affine) const {
    return affine.at(counters_, kernel_->tables);
  }
  [[nodiscard]] const Counters& counters() const { return counters_; }
  /// The repeats that are running, outermost first.
  [[nodiscard]] const std::vector<Loop>& loops() const { return loops_; }
  /// The number of innermost iterations finished so far, that is, of iterations in which no inner
  /// repeat ran. It measures progress through the kernel.
  [[nodiscard]] int64_t steps() const { return steps_; }

 private:
  [[nodiscard]] bool holds(const Guard& guard) const {
    for (const Condition& condition : guard.conditions) {
      if (!condition.holds_for(value(condition.difference))) {
        return false;
      }
    }
    return true;
  }

  void enter(const Repeat& repeat) {
    const Loop loop{position_ - 1, value(repeat.from), value(repeat.to), steps_};
    if (loop.from < loop.to) {
      counters_[loops_.size()] = loop.from;
      loops_.push_back(loop);
    } else {
      position_ = repeat.end + 1;
    }
  }

  bool next_iteration() {
    Loop& loop = loops_.back();
    steps_ += steps_ == loop.steps_at_start ? 1 : 0;
    if (++counters_[loops_.size() - 1] == loop.to) {
      loops_.pop_back();
      return false;
    }
    loop.steps_of_previous = steps_ - loop.steps_at_start;
    loop.steps_at_start = steps_;
    position_ = loop.position + 1;
    return true;
  }

  const Kernel* kernel_;
  size_t position_ = 0;
  Counters counters_{};
  std::vector<Loop> loops_;
  int64_t steps_ = 0;
};

}  // namespace tpusim::ir
