// When each tensor is in HBM.
#pragma once

#include <span>
#include <vector>

#include "sim/compiler/fusion/fusion.h"

namespace tpusim {

/// The groups [begin, end) during which a tensor occupies HBM. A rematerialized tensor has several
/// live ranges.
struct LiveRange {
  TensorId tensor = -1;
  size_t begin = 0;
  size_t end = 0;
  Bytes bytes;

  [[nodiscard]] bool covers(size_t group) const { return begin <= group && group < end; }
};

/// The indices of groups in the order in which they run.
using GroupOrder = std::vector<size_t>;

/// What some groups read and write. The record is compact, since recomputation asks for the live
/// ranges of hundreds of orders.
class Liveness {
 public:
  struct Read {
    TensorId tensor = -1;
    /// A result of the group takes the tensor's place.
    bool is_overwritten = false;
  };

  Liveness(const Graph& graph, const Placements& placements, const std::vector<FusedGroup>& groups);

  /// Returns the group's index.
  size_t add(const FusedGroup& group);
  /// All groups, in the order in which they were added.
  [[nodiscard]] GroupOrder own_order() const;
  [[nodiscard]] std::span<const Read> reads(size_t group) const {
    return std::span(reads_).subspan(groups_[group].first_read, groups_[group].reads);
  }

  /// For each position in the order, the position of the first group that starts only after that
  /// one has finished. This is normally the next, but a collective runs until its result is needed.
  [[nodiscard]] std::vector<size_t> ends(const GroupOrder& order) const;

  /// The live ranges of all tensors. A tensor that no operator writes is live throughout. Any other
  /// tensor is live from the group that writes it to the last group that reads it, or to the end if
  /// it is a result of the graph.
  [[nodiscard]] std::vector<LiveRange> ranges(const GroupOrder& order) const;

 private:
  struct Write {
    TensorId tensor = -1;
    bool is_result = false;
    Bytes bytes;
  };

  struct Group {
    size_t first_read = 0;
    size_t reads = 0;
    size_t first_write = 0;
    size_t writes = 0;
    /// If the group is a collective, its result and CollectiveAttrs::most_in_flight.
    std::optional<TensorId> exchanged;
    int64_t most_in_flight = 0;
    bool uses_host = false;
    bool is_update = false;
  };

  const Graph& graph_;
  const Placements& placements_;
  std::vector<Write> given_;
  std::vector<Group> groups_;
  std::vector<Read> reads_;
  /// The writes that take new memory.
  std::vector<Write> writes_;
};

/// The bytes that HBM holds during each group. The result has at least one entry.
std::vector<Bytes> bytes_held(const std::vector<LiveRange>& ranges, size_t groups);

}  // namespace tpusim
