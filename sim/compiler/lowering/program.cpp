#include "sim/compiler/lowering/program.h"

#include <algorithm>

namespace tpusim {

Program::Program(std::span<const Task> tasks, std::span<const Tiling> tilings,
                 const ChipConfig& chip, std::function<void(double)> progress)
    : tasks_(tasks), tilings_(tilings), chip_(chip), progress_(std::move(progress)) {
  for (size_t i = 0; i < tasks.size(); ++i) {
    total_steps_ += tilings[i].steps * tasks[i].runs;
    rounds_left_ = std::max(rounds_left_, tasks[i].runs);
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
  ++behind->written;
  behind->steps->write_next(behind->writer);
  if (++steps_written_ % 1024 == 0 && progress_) {
    progress_(static_cast<double>(steps_written_) / static_cast<double>(total_steps_));
  }
  return true;
}

bool Program::launch_next_layer() {
  while (next_task_ == tasks_.size() || tasks_[next_task_].runs < rounds_left_) {
    if (next_task_++ == tasks_.size()) {
      if (--rounds_left_ == 0) {
        return false;
      }
      next_task_ = 0;
    }
  }
  const Task& first = tasks_[next_task_];
  buffer_.push_back({.work = Launch{first.cores}, .layer = first.layer});
  running_.clear();
  for (int core = 0; core < first.cores; ++core, ++next_task_) {
    const Tiling& tiling = tilings_[next_task_];
    running_.push_back({lower(tasks_[next_task_], tiling, chip_),
                        CommandWriter(buffer_, first.layer, core), 0, tiling.steps});
  }
  return true;
}

}  // namespace tpusim
