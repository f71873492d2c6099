// The values of the PE grids, without their cycles.
#pragma once

#include "models/array/matrix_block.h"
#include "models/array/mxu_spec.h"

namespace tpusim {

/// Writes the sums of a dense block with values, one group and one tap. It adds in the grids'
/// order, so it gives their bits.
void sum_unclocked(const MxuSpec& mxu, const MatrixBlock& block);

}  // namespace tpusim
