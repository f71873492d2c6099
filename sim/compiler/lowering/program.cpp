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
      kernels_through_(layers.size()) {
  for (const Layer& layer : layers) {
    for (const CoreTask& core : layer.cores) {
      total_steps_ += core.tiling.steps * layer.runs;
    }
    rounds_left_ = std::max(rounds_left_, layer.runs);
  }
  for (int core = 0; core < chip.hardware.cores; ++core) {
    writers_.emplace_back(buffer_, kernels_through_, chip.hardware.vmem, core);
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
    kernels_through_[index] = kernels_;
    if (runs) {
      return true;
    }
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
  for (const CoreTask& core : layer.cores) {
    writers_[running_.size()].begin(number, after);
    running_.push_back({&core, lower(core.task, core.tiling, chip_)});
  }
}

}  // namespace tpusim
