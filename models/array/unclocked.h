// Computes the same values as the PE grids, without simulating their cycles.
#pragma once

#include "models/array/matrix_block.h"
#include "models/array/mxu_spec.h"

namespace tpusim {

/// Writes the sums of a dense block that has values, one group and one tap. The terms are added in
/// the same order as in the grids, so the results are bit-identical.
void sum_unclocked(const MxuSpec& mxu, const MatrixBlock& block);

}  // namespace tpusim
