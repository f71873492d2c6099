// When each tensor is in HBM.
#pragma once

#include <vector>

#include "sim/compiler/fusion/fusion.h"

namespace tpusim {

/// The groups [begin, end) during which a tensor occupies HBM. A rematerialized tensor has several
/// live ranges.
struct LiveRange {
  TensorId tensor = -1;
  size_t begin = 0;
  size_t end = 0;

  [[nodiscard]] bool covers(size_t group) const { return begin <= group && group < end; }
};

/// For each group, the index of the first group that starts only after it has finished. This is
/// normally the next group, but a collective runs until its result is needed.
std::vector<size_t> find_ends(const Graph& graph, const std::vector<FusedGroup>& groups);

/// The live ranges of all tensors. A tensor that no operator writes is live throughout. Any other
/// tensor is live from the group that writes it to the last group that reads it, or to the end if
/// it is a result of the graph.
std::vector<LiveRange> find_live_ranges(const Graph& graph, const Placements& placements,
                                        const std::vector<FusedGroup>& groups);

/// The bytes that HBM holds during each group. The result has at least one entry.
std::vector<Bytes> bytes_held(const std::vector<LiveRange>& ranges, const Placements& placements,
                              size_t groups);

}  // namespace tpusim
