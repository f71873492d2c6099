#include "sim/compiler/program.h"

#include <algorithm>

namespace tpusim {

Program::Program(std::span<const Layer> layers, std::span<const Tiling> tilings,
                 const ChipConfig& chip, std::function<void(double)> progress)
    : layers_(layers), tilings_(tilings), chip_(chip), progress_(std::move(progress)) {
  for (size_t i = 0; i < layers.size(); ++i) {
    total_steps_ += tilings[i].steps * layers[i].runs;
    rounds_left_ = std::max(rounds_left_, layers[i].runs);
  }
}

bool Program::next(Command& command) {
  if (taken_ == buffer_.size() && !refill()) {
    return false;
  }
  command = buffer_[taken_++];
  return true;
}

bool Program::refill() {
  buffer_.clear();
  taken_ = 0;
  if (steps_left_ > 0) {
    --steps_left_;
    steps_->write_next(*writer_);
    if (++steps_written_ % 1024 == 0 && progress_) {
      progress_(static_cast<double>(steps_written_) / static_cast<double>(total_steps_));
    }
    return true;
  }
  while (next_layer_ == layers_.size() || layers_[next_layer_].runs < rounds_left_) {
    if (next_layer_++ == layers_.size()) {
      if (--rounds_left_ == 0) {
        return false;
      }
      next_layer_ = 0;
    }
  }
  const size_t layer = next_layer_++;
  steps_ = lower(layers_[layer], tilings_[layer], chip_);
  steps_left_ = tilings_[layer].steps;
  writer_.emplace(buffer_, static_cast<int>(layer));
  buffer_.push_back({.work = Launch{}, .layer = static_cast<int>(layer)});
  return true;
}

}  // namespace tpusim
