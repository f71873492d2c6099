#pragma once

#include <string>

#include "sim/studies/sweep/report/sweep_result.h"

namespace tpusim {

/// The text of a sweep's report.html.
std::string format_sweep_page(const SweepResult& sweep);

}  // namespace tpusim
