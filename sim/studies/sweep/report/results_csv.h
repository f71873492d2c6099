#pragma once

#include <string>

#include "sim/studies/sweep/report/sweep_result.h"

namespace tpusim {

/// A row a point: `workload`, the swept keys, the cost, `memory.fits` and `error`.
std::string format_results_csv(const SweepResult& result);

}  // namespace tpusim
