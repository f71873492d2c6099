#pragma once

#include "sim/compiler/kernels/task.h"

namespace tpusim {

/// A fused group, as the Result names it, and all of its work.
struct Layer {
  std::string op;
  std::vector<std::string> members;
  std::string shapes;
  /// Of one run. Those that are only done again are not useful.
  int64_t macs = 0;
  Phase phase = Phase::Forward;
  Task task;
};

}  // namespace tpusim
