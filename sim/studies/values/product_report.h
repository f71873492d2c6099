// The reports of a run, with what became of the values.
#pragma once

#include <string>

#include "sim/studies/values/product.h"

namespace tpusim {

std::string format_summary(const Product& product);

/// The Result's keys, and `values`. An infinite error is null.
std::string format_json(const Product& product);

}  // namespace tpusim
