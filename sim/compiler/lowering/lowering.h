// From a tiled layer to commands, a step at a time.
#pragma once

#include <memory>

#include "sim/compiler/lowering/command_writer.h"
#include "sim/compiler/tiling/tiling.h"

namespace tpusim {

class TaskSteps {
 public:
  virtual ~TaskSteps() = default;
  /// Writes the commands of the next of the tiling's steps; at least one.
  virtual void write_next(CommandWriter& writer) = 0;
};

/// The arguments must outlive the result.
std::unique_ptr<TaskSteps> lower(const Task& task, const Tiling& tiling, const ChipConfig& chip);

std::unique_ptr<TaskSteps> lower_attention(const AttentionTask& task, const Tiling& tiling,
                                           const ChipConfig& chip);

}  // namespace tpusim
