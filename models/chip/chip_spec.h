#pragma once

#include <cstdint>

#include "models/array/mxu_spec.h"
#include "models/memory/memory_spec.h"
#include "models/numerics/units.h"

namespace tpusim {

/// A vector register holds `lanes` x `sublanes` 32-bit elements.
struct VectorSpec {
  int64_t lanes = 128;
  int64_t sublanes = 8;
  /// Operations on whole registers that issue each cycle.
  int64_t alus = 2;
};

struct ChipSpec {
  Hertz clock{1'000'000'000};
  /// What the sequencer spends on starting each layer.
  Picoseconds launch;
  MxuSpec mxu;
  VectorSpec vector;
  VmemSpec vmem;
  DmaSpec dma;
  HbmSpec hbm;
};

}  // namespace tpusim
