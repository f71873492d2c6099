#pragma once

#include <string>

#include "sim/compiler/compile_options.h"
#include "sim/engine/schedule.h"
#include "sim/workload/workload.h"

namespace tpusim {

/// Everything but the chip that decides a Result.
struct RunOptions {
  std::string workload;
  WorkloadOptions shapes;
  CompileOptions compile;
  ScheduleOptions schedule;
};

}  // namespace tpusim
