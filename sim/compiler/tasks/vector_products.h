// Matmuls and convolutions on the vector unit, for the types that the arrays lack.
#pragma once

#include <optional>

#include "models/array/matrix_block.h"
#include "models/chip/vector_work.h"
#include "sim/config/chip_config.h"

namespace tpusim {

class Task;

VectorWork product_work(const MatrixBlock& block);

/// The chip for which a task is tiled. If the vector unit does the task's products, arrays of the
/// same rate stand for it, so that one tiler serves both units.
class TilersChip {
 public:
  TilersChip(const ChipConfig& chip, const Task& task);

  // NOLINTNEXTLINE(google-explicit-constructor): it is passed in the chip's place.
  operator const ChipConfig&() const { return changed_ ? *changed_ : chip_; }

 private:
  const ChipConfig& chip_;
  std::optional<ChipConfig> changed_;
};

}  // namespace tpusim
