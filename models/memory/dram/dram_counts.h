#pragma once

#include <cstdint>

namespace tpusim {

/// What a DRAM model has done so far.
struct DramCounts {
  int64_t bursts = 0;
  /// The bursts that had to open their row; the others are row hits.
  int64_t activates = 0;
};

}  // namespace tpusim
