#pragma once

#include <string>

#include "sim/compiler/passes/options.h"
#include "sim/result/job.h"
#include "sim/workload/workload.h"

namespace tpusim {

/// Everything but the chip that decides a Result.
struct RunOptions {
  std::string workload;
  WorkloadOptions shapes;
  CompileOptions compile;
  JobOptions job;
  /// A search that only compares times clears this, which saves the replays of the account. The
  /// Result's breakdown then has only `matrix`, and it names no bound.
  bool takes_account = true;
};

}  // namespace tpusim
