#include "sim/compiler/lowering/program.h"

#include <algorithm>

namespace tpusim {

Program::Program(std::span<const Layer> layers, const ChipConfig& chip,
                 std::function<void(double)> progress)
    : layers_(layers), chip_(chip), progress_(std::move(progress)) {
  for (const Layer& layer : layers) {
    for (const CoreTask& core : layer.cores) {
      total_steps_ += core.tiling.steps * layer.runs;
    }
    rounds_left_ = std::max(rounds_left_, layer.runs);
  }
}

bool Program::next(Command& command) {
  if (taken_ == buffer_.size()) {
    buffer_.clear();
    taken_ = 0;
    if (!write_step() && !launch_next_layer()) {
      return false;
    }
  }
  command = buffer_[taken_++];
  return true;
}

// The core that is furthest behind goes next, which keeps all within the sequencer's window.
bool Program::write_step() {
  const auto behind = std::ranges::min_element(running_, {}, [](const Running& task) {
    return static_cast<double>(task.written) / static_cast<double>(task.count);
  });
  if (behind == running_.end() || behind->written == behind->count) {
    return false;
  }
  constexpr int64_t kStepsPerReport = 1024;
  ++behind->written;
  behind->steps->write_next(behind->writer);
  if (++steps_written_ % kStepsPerReport == 0 && progress_) {
    progress_(static_cast<double>(steps_written_) / static_cast<double>(total_steps_));
  }
  return true;
}

bool Program::launch_next_layer() {
  while (next_layer_ == layers_.size() || layers_[next_layer_].runs < rounds_left_) {
    if (next_layer_++ == layers_.size()) {
      if (--rounds_left_ == 0) {
        return false;
      }
      next_layer_ = 0;
    }
  }
  const auto layer = static_cast<int>(next_layer_);
  const std::vector<CoreTask>& cores = layers_[next_layer_++].cores;
  buffer_.push_back({.work = Launch{static_cast<int>(cores.size())}, .layer = layer});
  running_.clear();
  for (const auto& [task, tiling] : cores) {
    running_.push_back({lower(task, tiling, chip_),
                        CommandWriter(buffer_, layer, static_cast<int>(running_.size())), 0,
                        tiling.steps});
  }
  return true;
}

}  // namespace tpusim
