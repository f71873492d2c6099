// The search for the largest batch, apart from what it costs to try one.
#pragma once

#include <functional>
#include <optional>

#include "models/base/units.h"

namespace tpusim {

/// Where the search stops: no count of elements survives a larger batch.
inline constexpr int64_t kMaxSearchedBatch = int64_t{1} << 60;

/// The peak at a batch, or nothing if that batch cannot be compiled.
using PeakAtBatch = std::function<std::optional<Bytes>(int64_t batch)>;

/// A batch whose peak is within `capacity` while the next one's is not, or 0 if batch 1's is not.
/// No batch is tried twice.
int64_t largest_batch(const PeakAtBatch& peak_at, Bytes capacity);

}  // namespace tpusim
