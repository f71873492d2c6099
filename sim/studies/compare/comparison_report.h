#pragma once

#include <string>

#include "sim/studies/compare/comparison.h"

namespace tpusim {

/// For the terminal. Without `all_layers` it lists the dozen that changed most, and sums the rest.
std::string format_comparison(const Comparison& comparison, bool all_layers);

/// In ASCII, with every layer and every digit.
std::string format_comparison_json(const Comparison& comparison);

}  // namespace tpusim
