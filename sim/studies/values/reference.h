#pragma once

#include <vector>

#include "sim/studies/values/operands.h"

namespace tpusim {

/// The product in fp64, row by row. Each sum runs in ascending k, so every host gives the same
/// bits.
std::vector<double> reference_product(const Operands& operands);

}  // namespace tpusim
