#pragma once

#include <string>
#include <vector>

#include "sim/studies/fit/fit.h"

namespace tpusim {

/// The largest batch, the peak by category and the largest tensors, in 80 columns.
std::string format_fit(const Fit& fit);

/// The keys that `fit` adds to the JSON of a Result.
std::vector<Setting> fit_figures(const Fit& fit);

}  // namespace tpusim
