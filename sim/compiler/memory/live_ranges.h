// When each tensor is in HBM.
#pragma once

#include <vector>

#include "sim/compiler/fusion/fusion.h"

namespace tpusim {

/// A time in HBM, from the group `begin` up to the group `end`. A tensor that is computed again
/// has several.
struct LiveRange {
  TensorId tensor = -1;
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] bool covers(size_t group) const { return begin <= group && group < end; }
};

/// For each group, the first that starts only when it has finished. That is the next one, but a
/// collective goes on until its result is needed.
std::vector<size_t> find_ends(const Graph& graph, const std::vector<FusedGroup>& groups);

/// What no operator writes is live throughout. Any other tensor is live from the group that writes
/// it to the last that reads it, or to the end if it is a result.
std::vector<LiveRange> find_live_ranges(const Graph& graph, const Placements& placements,
                                        const std::vector<FusedGroup>& groups);

/// The bytes that HBM holds during each group. The result has at least one entry.
std::vector<Bytes> bytes_held(const std::vector<LiveRange>& ranges, const Placements& placements,
                              size_t groups);

}  // namespace tpusim
