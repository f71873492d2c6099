#pragma once

#include <string>

#include "sim/studies/sweep/report/sweep_result.h"

namespace tpusim {

/// For the terminal: the best designs and the Pareto fronts, for each workload and across them.
/// Its length has a limit, however large the sweep.
std::string format_sweep_summary(const SweepResult& sweep);

}  // namespace tpusim
