#include "sim/compiler/lowering/program.h"

#include <algorithm>
#include <utility>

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

Program::Program(std::span<const Layer> layers, const ChipConfig& chip,
                 std::function<void(double)> progress)
    : layers_(layers),
      chip_(chip),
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

bool Program::next(Command& command) {
  if (taken_ == buffer_.size()) {
    buffer_.clear();
    taken_ = 0;
    if (!write_step() && !start_next_layer()) {
      return false;
    }
  }
  command = buffer_[taken_++];
  return true;
}

// The core that is furthest behind goes next, which keeps all within the sequencer's window.
bool Program::write_step() {
  const auto behind = std::ranges::min_element(running_, {}, [](const Running& core) {
    return real(core.written) / real(core.task->tiling.steps);
  });
  if (behind == running_.end() || behind->written == behind->task->tiling.steps) {
    return false;
  }
  CommandWriter& writer = writers_[behind - running_.begin()];
  const Semaphores earlier_work = writer.issued({Queue::Matrix, Queue::Finish});
  for (auto [due, end] = within_.equal_range(behind->written);
       behind == running_.begin() && due != end; ++due) {
    const ExchangeTask& task = *exchange(due->second);
    Command& command =
        task.parts_with_reader > 0
            ? writer.add(Queue::Load, AwaitCollective{&task.collective}, {})
            : writer.add(Queue::Finish, StartCollective{&task.collective}, earlier_work);
    command.layer = static_cast<int>(due->second);
  }
  behind->steps->write_next(writer);
  write_prefetches(*behind->task, behind->written++, earlier_work | writer.loads(), writer);

  constexpr int64_t kStepsPerReport = 1024;
  if (++steps_written_ % kStepsPerReport == 0 && progress_) {
    progress_(real(steps_written_) / real(total_steps_));
  }
  return true;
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
      kernels_before_round_ = kernels_;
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
  std::erase_if(under_way_, [&](const auto& entry) {
    const auto [until, index] = entry;
    if (until > before || exchange(index)->parts_with_reader > 0) {
      return false;
    }
    buffer_.push_back({KernelStart{}, static_cast<int>(index)});
    writers_[0].begin(static_cast<int>(index), kernels_before_round_);
    writers_[0].add(Queue::Load, AwaitCollective{&exchange(index)->collective}, {});
    kernels_to_result_[index] = ++kernels_;
    return true;
  });
}

void Program::plan_collective_matmul(size_t index) {
  const int64_t steps = layers_[index].cores[0].tiling.steps;
  within_.clear();
  for (auto [gather, end] = under_way_.equal_range(index); gather != end; ++gather) {
    const int64_t parts = exchange(gather->second)->parts_with_reader;
    within_.emplace(mul_div(steps, parts - 1, parts), gather->second);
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
      layer.after_layers == 0 ? kernels_before_round_ : kernels_through_[layer.after_layers - 1];
  KernelStart kernel{static_cast<int>(layer.cores.size()), layer.claims, layer.releases};
  if (!layer.preloads.empty()) {
    // They are a kernel of their own, so that every core can wait for them.
    buffer_.push_back({KernelStart{kernel.cores, std::exchange(kernel.claims, {})}, number});
    writers_[0].begin(number, after);
    for (const Stream& stream : layer.preloads) {
      writers_[0].add(Queue::Load,
                      Copy{stream.piece(0, 1, 1), stream.payload, stream.type, Space::Hbm,
                           stream.space, stream.tensor},
                      {});
    }
    after = ++kernels_;
  }
  buffer_.push_back({kernel, number});
  ++kernels_;
  running_.clear();
  plan_collective_matmul(index);
  if (const ExchangeTask* task = exchange(index)) {
    under_way_.emplace(std::min(task->until_layer, layers_.size()), index);
    if (task->parts_with_writer > 0) {
      return;
    }
  }
  for (const CoreTask& core : layer.cores) {
    writers_[running_.size()].begin(number, after);
    running_.push_back({&core, lower(core.task, core.tiling, chip_)});
  }
}

}  // namespace tpusim
