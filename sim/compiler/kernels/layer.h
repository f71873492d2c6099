// What the chip runs: layers, each shared among cores and cut into steps that fit in VMEM.
#pragma once

#include <string>
#include <vector>

#include "sim/compiler/kernels/task.h"

namespace tpusim {

/// How long an input's tiles stay in VMEM.
enum class Hold : uint8_t {
  Tile,   ///< For one step
  Panel,  ///< While the inner loop runs; for the outer input only
  Whole,  ///< While the group's loops run, so that each byte is loaded once
};

/// The loops run in the order group, outer, inner, k. With k innermost, partial sums never leave
/// the chip. A step loads the tiles that it lacks, multiplies one block, and stores finished sums.
struct Tiling {
  AxisValues tile{};
  /// The input whose own loop is the outer one.
  Side outer = Side::Lhs;
  PerSide<Hold> hold;
  /// The arrays compute the transposed product.
  bool swapped = false;
  /// With 2, a step's transfers overlap the work of its neighbours.
  int64_t buffers = 2;
  int64_t steps = 1;
  /// The tiler's forecast. It ranks tilings and is never reported.
  double estimated_cycles = 0;

  [[nodiscard]] Side inner() const { return outer == Side::Lhs ? Side::Rhs : Side::Lhs; }
};

struct CoreTask {
  Task task;
  Tiling tiling;
};

/// A fused group, as the Result names it, and all of its work.
struct Layer {
  std::string name;
  std::string op;
  std::vector<std::string> members;
  std::string shapes;
  /// Of one run. Those that are only done again are not useful.
  int64_t macs = 0;
  Phase phase = Phase::Forward;
  /// Once for each accumulated batch, or once.
  int64_t runs = 1;
  /// One for each core that takes part.
  std::vector<CoreTask> cores;

  /// The first core's work for the arrays, or null.
  [[nodiscard]] const MatrixTask* matrix() const { return std::get_if<MatrixTask>(&cores[0].task); }
};

}  // namespace tpusim
