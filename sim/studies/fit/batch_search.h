// The search for the largest batch. The caller supplies the peak memory of each batch that is
// tried.
#pragma once

#include <functional>
#include <optional>

#include "models/base/units.h"

namespace tpusim {

/// The upper limit of the search. Any larger batch overflows a tensor's count of elements.
inline constexpr int64_t kMaxSearchedBatch = int64_t{1} << 60;

/// The peak memory at a batch, or nothing if that batch cannot be compiled.
using PeakAtBatch = std::function<std::optional<Bytes>(int64_t batch)>;

/// Returns a batch whose peak is within `capacity` while the peak of the next larger batch is not.
/// Returns 0 if batch 1 does not fit. No batch is tried twice. A `guess` above 0 is tried first,
/// with the batch after it.
int64_t largest_batch(const PeakAtBatch& peak_at, Bytes capacity, int64_t guess = 0);

}  // namespace tpusim
