#pragma once

#include <string>

#include "sim/result/result.h"

namespace tpusim {

/// The text of a run's report.html.
std::string format_run_page(const Result& result);

}  // namespace tpusim
