#include "sim/compiler/lowering/program.h"

#include <algorithm>
#include <utility>

#include <boost/container_hash/hash.hpp>
#include "models/base/integer.h"

namespace tpusim {
namespace {

/// The steps share a task's prefetches, laid end to end, and each sends its share as it begins to
/// compute. A share is a multiple of a page, so that many steps do not make many tiny DMAs.
void write_prefetches(const CoreTask& task, int64_t step, const Semaphores& after,
                      CommandWriter& writer) {
  constexpr int64_t kPage = 4096;
  int64_t total = 0;
  for (const Prefetch& prefetch : task.prefetches) {
    total += prefetch.stream.bytes.count();
  }
  int64_t from = round_up(mul_div(total, step, task.tiling.steps), kPage);
  int64_t to = round_up(mul_div(total, step + 1, task.tiling.steps), kPage);
  for (const auto& [stream, layer] : task.prefetches) {
    const int64_t begin = std::max<int64_t>(from, 0);
    if (const Bytes run(std::min(to, stream.bytes.count()) - begin); run > Bytes(0)) {
      const Copy copy = stream.copy({stream.address + static_cast<uint64_t>(begin), run});
      writer.add(Queue::Prefetch, copy, after).layer = layer;
    }
    from -= stream.bytes.count();
    to -= stream.bytes.count();
  }
}

}  // namespace

int64_t count_steps(std::span<const Layer> layers) {
  int64_t steps = 0;
  for (const Layer& layer : layers) {
    for (const CoreTask& core : layer.cores) {
      steps += core.tiling.steps * layer.runs;
    }
    if (const auto* exchange = std::get_if<ExchangeTask>(&layer.cores[0].task)) {
      for (const std::vector<RingStep>& ring : exchange->collective.rings) {
        for (const RingStep& step : ring) {
          steps += step.chunks() * layer.runs;
        }
      }
    }
  }
  return steps;
}

Program::Program(std::span<const Layer> layers, const ChipConfig& chip, Pace pace,
                 std::function<void(double)> progress)
    : layers_(layers),
      chip_(chip),
      pace_(pace),
      progress_(std::move(progress)),
      kernels_through_(layers.size()),
      kernels_to_result_(layers.size()) {
  for (const Layer& layer : layers) {
    for (const CoreTask& core : layer.cores) {
      total_steps_ += core.tiling.steps * layer.runs;
    }
    rounds_left_ = std::max(rounds_left_, layer.runs);
  }
  for (int core = 0; core < chip.hardware.cores; ++core) {
    writers_.emplace_back(buffer_, kernels_to_result_, chip.hardware.vmem, core);
  }
}

std::vector<Activity> Program::run(const ChipSpec& hardware, const Probes& probes,
                                   std::span<Cycles* const> moments) {
  std::vector<Activity> booked = run_chip(hardware, *this, probes);
  if (fast_forward_) {
    for (Cycles* moment : moments) {
      *moment += fast_forward_->skipped_before(*moment, booked);
    }
    return fast_forward_->book(booked);
  }
  return booked;
}

void Program::watch(const Ledger& ledger) {
  if (pace_ == Pace::FastForward) {
    fast_forward_.emplace(layers_, chip_, ledger);
  }
}

bool Program::next(Command& command) {
  if (taken_ == buffer_.size()) {
    buffer_.clear();
    taken_ = 0;
    if (!write_step() && !start_next_layer()) {
      return false;
    }
  }
  command = buffer_[taken_++];
  if (fast_forward_ && std::holds_alternative<StartCollective>(command.work)) {
    fast_forward_->collective_started();
  }
  return true;
}

// Cores with the same tiles keep in step, and the others to the same share of their work.
void Program::queue_core(size_t core) {
  const Tiling& first = running_[0].task->tiling;
  const Tiling& own = running_[core].task->tiling;
  if (const int64_t written = running_[core].written; written < own.steps) {
    const bool in_step = own.tile == first.tile && nest_of(running_[core].task->task) != nullptr;
    turns_.emplace(real(written) / real(in_step ? first.steps : own.steps), core);
  }
}

/// That which all cores that are still at work are about to begin, if they agree.
std::optional<Iteration> Program::common_iteration() const {
  std::optional<Iteration> all = running_[0].steps->iteration();
  for (size_t core = 1; all && core < running_.size(); ++core) {
    if (const Running& own = running_[core]; own.written < own.task->tiling.steps) {
      const std::optional<Iteration> next = own.steps->iteration();
      if (!next || own.written != running_[0].written || next->index != all->index ||
          next->steps != all->steps) {
        return std::nullopt;
      }
      all->alike = std::min(all->alike, next->alike);
      boost::hash_combine(all->context, next->context);
    }
  }
  return all;
}

/// Before a step of the first core. Returns the mark for that step.
int Program::skip_steps() {
  const std::optional<Iteration> iteration = within_.empty() ? common_iteration() : std::nullopt;
  if (!iteration) {
    return -1;
  }
  const auto [skip, mark] = fast_forward_->before_step(*iteration, running_[0].task->tiling);
  if (skip > 0) {
    turns_ = {};
    for (size_t core = 0; core < running_.size(); ++core) {
      if (Running& own = running_[core]; own.written < own.task->tiling.steps) {
        fast_forward_->add_unclaimed(own.steps->skip(skip));
        own.written += skip * iteration->steps;
        steps_written_ += skip * iteration->steps;
      }
      if (core > 0) {
        queue_core(core);
      }
    }
  }
  return mark;
}

void Program::write_collectives_within(CommandWriter& writer, int64_t step) {
  for (auto [due, end] = within_.equal_range(step); due != end; ++due) {
    const ExchangeTask& task = *exchange(due->second);
    Command& command = task.parts_with_reader > 0
                           ? writer.add(Queue::Load, AwaitCollective{&task.collective}, {})
                           : writer.add(Queue::Finish, StartCollective{&task.collective},
                                        writer.issued({Queue::Matrix, Queue::Finish}));
    command.layer = static_cast<int>(due->second);
  }
}

// The core that is furthest behind goes next, which keeps all within the sequencer's window.
bool Program::write_step() {
  if (turns_.empty()) {
    return false;
  }
  const size_t core = turns_.top().second;
  turns_.pop();
  Running& own = running_[core];
  CommandWriter& writer = writers_[core];
  const int mark = fast_forward_ && core == 0 ? skip_steps() : -1;
  const Semaphores earlier_work = writer.issued({Queue::Matrix, Queue::Finish});
  if (core == 0) {
    write_collectives_within(writer, own.written);
  }
  own.steps->write_next(writer);
  if (mark >= 0) {
    std::ranges::find_if(buffer_, [](const Command& command) {
      return command.queue == Queue::Matrix || command.queue == Queue::Finish;
    })->next_layer = mark;
  }
  write_prefetches(*own.task, own.written++, earlier_work | writer.loads(), writer);
  queue_core(core);
  constexpr int64_t kStepsPerReport = 1024;
  if (++steps_written_ % kStepsPerReport == 0 && progress_) {
    progress_(real(steps_written_) / real(total_steps_));
  }
  return true;
}

// An empty kernel leaves the on-chip memories as the skipped layers would have, and the collectives
// that are under way stand for those that the last of them would have started.
void Program::skip_blocks() {
  const std::optional<RepeatedBlocks> skipped = fast_forward_->before_layer(next_layer_, [this] {
    std::vector<FastForward::Pending> pending;
    for (const auto& [until, one] : under_way_) {
      pending.push_back({one.layer, &exchange(one.layer)->collective});
    }
    return pending;
  });
  if (!skipped) {
    return;
  }
  const size_t shift = skipped->end - skipped->begin;
  Allocation released;
  for (size_t layer = skipped->begin; layer < skipped->end; ++layer) {
    const Layer& own = layers_[layer];
    if (own.runs >= rounds_left_) {
      released += {own.releases.vmem - own.claims.vmem, own.releases.cmem - own.claims.cmem};
    }
    kernels_through_[layer] = kernels_to_result_[layer] = 0;
  }
  begin_kernel({.releases = released}, skipped->end);
  barrier_ = kernels_;
  for (const auto& [until, one] : std::exchange(under_way_, {})) {
    // One that is awaited only after all of the blocks stays as it is.
    const ExchangeTask* earlier = exchange(one.stands_for - skipped->period);
    const ExchangeTask* twin = exchange(one.stands_for + shift);
    if (earlier != nullptr && twin != nullptr && earlier->until_layer + skipped->period == until) {
      under_way_.emplace(std::min(twin->until_layer, layers_.size()),
                         UnderWay{one.layer, one.stands_for + shift});
    } else {
      under_way_.emplace(std::max(until, skipped->end), one);
    }
  }
  next_layer_ = skipped->end;
}

bool Program::start_next_layer() {
  while (true) {
    await_collectives(next_layer_);
    if (!buffer_.empty()) {
      return true;
    }
    if (next_layer_ == layers_.size()) {
      if (--rounds_left_ == 0) {
        return false;
      }
      next_layer_ = 0;
      barrier_ = kernels_;
      rounds_left_ -= fast_forward_ ? fast_forward_->before_round(rounds_left_ - 1) : 0;
    }
    if (fast_forward_) {
      skip_blocks();
      await_collectives(next_layer_);
    }
    const size_t index = next_layer_++;
    const bool runs = layers_[index].runs >= rounds_left_;
    if (runs) {
      start(index);
    }
    kernels_through_[index] = kernels_to_result_[index] = kernels_;
    if (runs) {
      return true;
    }
  }
}

const ExchangeTask* Program::exchange(size_t index) const {
  return index < layers_.size() ? std::get_if<ExchangeTask>(&layers_[index].cores[0].task)
                                : nullptr;
}

// Each is a kernel of its own, so that the time that it takes goes to the collective's layer.
void Program::await_collectives(size_t before) {
  for (auto due = under_way_.begin(); due != under_way_.end() && due->first <= before;) {
    const auto [index, stands_for] = due->second;
    if (exchange(index)->parts_with_reader > 0) {
      ++due;
      continue;
    }
    begin_kernel({}, index);
    writers_[0].begin(static_cast<int>(index), barrier_);
    writers_[0].add(Queue::Load, AwaitCollective{&exchange(index)->collective}, {});
    kernels_to_result_[stands_for] = kernels_;
    due = under_way_.erase(due);
  }
}

void Program::begin_kernel(const KernelStart& kernel, size_t layer) {
  buffer_.push_back(
      {kernel, fast_forward_ ? fast_forward_->begin_kernel(layer) : static_cast<int>(layer)});
  ++kernels_;
}

void Program::plan_collective_matmul(size_t index) {
  const int64_t steps = layers_[index].cores[0].tiling.steps;
  within_.clear();
  for (auto [gather, end] = under_way_.equal_range(index); gather != end; ++gather) {
    const int64_t parts = exchange(gather->second.layer)->parts_with_reader;
    within_.emplace(mul_div(steps, parts - 1, parts), gather->second.layer);
  }
  under_way_.erase(index);
  if (const ExchangeTask* scatter = exchange(index + 1);
      scatter && scatter->parts_with_writer > 0) {
    within_.emplace(std::min(steps - 1, ceil_div(steps, scatter->parts_with_writer)), index + 1);
  }
}

void Program::start(size_t index) {
  const Layer& layer = layers_[index];
  const auto number = static_cast<int>(index);
  int64_t after =
      std::max(barrier_, layer.after_layers == 0 ? 0 : kernels_through_[layer.after_layers - 1]);
  KernelStart kernel{static_cast<int>(layer.cores.size()), layer.claims, layer.releases};
  if (!layer.preloads.empty()) {
    // They are a kernel of their own, so that every core can wait for them.
    begin_kernel({kernel.cores, std::exchange(kernel.claims, {})}, index);
    writers_[0].begin(number, after);
    for (const Stream& stream : layer.preloads) {
      writers_[0].add(Queue::Load, stream.preload(), {});
    }
    after = kernels_;
  }
  begin_kernel(kernel, index);
  running_.clear();
  plan_collective_matmul(index);
  if (const ExchangeTask* task = exchange(index)) {
    under_way_.emplace(std::min(task->until_layer, layers_.size()), UnderWay{index, index});
    if (task->parts_with_writer > 0) {
      return;
    }
  }
  for (const CoreTask& core : layer.cores) {
    writers_[running_.size()].begin(number, after);
    running_.push_back({&core, lower(core.task, core.tiling, chip_)});
    queue_core(running_.size() - 1);
  }
}

}  // namespace tpusim
