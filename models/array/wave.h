#pragma once

#include <cstdint>
#include <vector>

#include "models/array/fold_tiles.h"
#include "models/base/units.h"

namespace tpusim {

/// The folds that a core's arrays are running side by side.
struct Wave {
  Cycles start;
  int64_t steps = 0;
  int64_t hold = 1;  ///< Cycles a step
  DataType type = DataType::BFloat16;
  bool accumulate = false;
  bool opens_block = false;
  bool closes_block = false;
  /// One for each of the first arrays. The others, and all in a block without values, get zeros.
  std::vector<FoldTiles> folds;

  [[nodiscard]] int64_t stream_cycles() const { return steps * hold; }
};

}  // namespace tpusim
