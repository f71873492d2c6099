// The operands of a block whose zeros are skipped, as they travel through a PE grid.
//
// A PE takes one kept weight and the M streamed operands of that weight's group, and multiplies the
// operand that the weight's index selects. The index is modelled in one-hot form: each position in
// the group has a plane of operand registers, and the weight lies in the plane of its position,
// with zeros in the other planes. The planes of a PE share one sum.
#pragma once

#include <vector>

#include "models/array/matrix_block.h"

namespace tpusim {

class OperandPlanes {
 public:
  /// The block must have values. Throws std::invalid_argument if a group has too many non-zero
  /// weights.
  explicit OperandPlanes(const MatrixBlock& block);

  /// A dense block of the same depth, with the operands of one plane.
  [[nodiscard]] MatrixBlock plane(int64_t index) const;

 private:
  MatrixBlock block_;
  /// Indexed by plane, then by depth, then by row or column.
  std::vector<float> weights_;
  std::vector<float> picked_;
};

}  // namespace tpusim
