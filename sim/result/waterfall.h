// From peak to achieved throughput, in whole cycles.
#pragma once

#include "sim/result/metrics.h"

namespace tpusim {

/// The part of `breakdown.matrix` that arrays at their peak would not have needed.
Cycles padding_cycles(const Cost& cost);

/// The losses in order, then `useful`. They add up to `cycles`.
Metrics<Cost> waterfall_metrics();

}  // namespace tpusim
