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
};

}  // namespace tpusim
