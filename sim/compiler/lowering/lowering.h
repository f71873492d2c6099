// From a tiled layer to commands, a step at a time.
#pragma once

#include <memory>

#include <optional>
#include "models/chip/accesses.h"
#include "sim/compiler/lowering/command_writer.h"
#include "sim/compiler/tiling/tiling.h"

namespace tpusim {

/// The start of a pass through one of a task's loops, other than its first.
struct Iteration {
  /// 0 is the innermost.
  int loop = 0;
  int64_t index = 0;
  /// From this one on, those that are like the one before. The loop's last never counts.
  int64_t alike = 0;
  /// In each.
  int64_t steps = 1;
  /// Runs of the loop that have the same number here are alike too.
  uint64_t context = 0;
};

class TaskSteps {
 public:
  virtual ~TaskSteps() = default;
  /// Writes the commands of the next of the tiling's steps; at least one.
  virtual void write_next(CommandWriter& writer) = 0;

  /// That which the next step begins, if any.
  [[nodiscard]] virtual std::optional<Iteration> iteration() const { return std::nullopt; }
  /// Leaves out so many such iterations, from the third of their loop on. Returns the VMEM that
  /// skipped steps would now be holding.
  virtual Bytes skip(int64_t /*iterations*/) { return {}; }

  /// Adds what the commands of all of the steps do, and the prefetches of their inputs.
  virtual void count(Accesses& accesses) const = 0;
};

template <typename... Work>
void count_times(Accesses& accesses, int64_t times, const Work&... work) {
  Accesses once;
  once.count(work...);
  accesses.add(once, times);
}

/// Counts `passes` over a stage that is cut into `pieces`.
void count_stage(Accesses& accesses, const Stage& stage, int64_t pieces, int64_t passes = 1);

/// The arguments must outlive the result.
std::unique_ptr<TaskSteps> lower(const Task& task, const Tiling& tiling, const ChipConfig& chip);

std::unique_ptr<TaskSteps> lower_matrix(const MatrixTask& task, const Tiling& tiling,
                                        const ChipConfig& chip);
std::unique_ptr<TaskSteps> lower_attention(const AttentionTask& task, const Tiling& tiling,
                                           const ChipConfig& chip);

}  // namespace tpusim
