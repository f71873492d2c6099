#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sim/compiler/precision.h"
#include "sim/workload/workload.h"

namespace tpusim {

/// Everything but the chip that decides a Result.
struct RunOptions {
  std::string workload;
  WorkloadOptions shapes;
  /// Not set: the workload's own types.
  std::optional<Precision> precision;
};

}  // namespace tpusim
