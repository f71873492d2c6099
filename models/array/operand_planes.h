// The operands of a block whose zeros are skipped, as they travel through a PE grid.
//
// A PE takes one kept weight and the M operands of its group, and multiplies the one that the
// weight's index picks. The index travels decoded: there is a plane of operand registers for each
// place in the group, and the weight lies in the plane of its own place, with zeros in the others.
// The planes of a PE share one sum.
#pragma once

#include <vector>

#include "models/array/matrix_block.h"

namespace tpusim {

class OperandPlanes {
 public:
  /// For a block with values. Throws std::invalid_argument if a group has too many weights.
  explicit OperandPlanes(const MatrixBlock& block);

  /// A dense block of the same depth, with the operands of one plane.
  [[nodiscard]] MatrixBlock plane(int64_t index) const;

 private:
  MatrixBlock block_;
  /// By plane, then by depth, then by row or column.
  std::vector<float> weights_;
  std::vector<float> picked_;
};

}  // namespace tpusim
