#include "sim/compiler/memory/live_ranges.h"

#include <algorithm>
#include <numeric>

namespace tpusim {
namespace {

/// The exponentials of attention's scores take the scores' place, unless a later group reads those.
bool overwrites(const Graph& graph, const Placements& placements, const FusedGroup& group,
                TensorId read) {
  return !group.matrix && std::ranges::any_of(group.ops, [&](size_t index) {
    const Operator& op = graph.operators[index];
    return op.opcode == Opcode::Softmax && !op.is_gradient && graph.tensor(op.result()).is_scores &&
           placements[op.inputs[0]].storage == read &&
           std::ranges::count(group.writes, op.result()) > 0;
  });
}

}  // namespace

std::vector<size_t> find_ends(const Graph& graph, const std::vector<FusedGroup>& groups) {
  std::vector<size_t> ends(groups.size());
  std::vector<size_t> next_reader(graph.tensors.size(), groups.size());
  std::vector<size_t> limited;
  size_t update = groups.size();
  for (size_t at = groups.size(); at-- > 0;) {
    const Operator& op = graph.operators[groups[at].ops.back()];
    update = op.phase == Phase::Update ? at : update;
    ends[at] = at + 1;
    if (const auto* attrs = std::get_if<CollectiveAttrs>(&op.attributes)) {
      // The update waits for every collective but the transfers of its own state.
      ends[at] = std::min(op.uses_host() && update == at ? groups.size() : update,
                          next_reader[op.result()]);
      if (attrs->most_in_flight > 0) {
        if (std::ssize(limited) >= attrs->most_in_flight) {
          ends[at] = std::min(ends[at], limited.end()[-attrs->most_in_flight]);
        }
        limited.push_back(at);
      }
    }
    for (const TensorRead& read : groups[at].reads) {
      next_reader[read.tensor] = at;
    }
  }
  return ends;
}

std::vector<LiveRange> find_live_ranges(const Graph& graph, const Placements& placements,
                                        const std::vector<FusedGroup>& groups) {
  const size_t end = std::max<size_t>(groups.size(), 1);
  const std::vector<size_t> ends = find_ends(graph, groups);
  std::vector<LiveRange> ranges;
  constexpr size_t kNone = ~size_t{0};
  std::vector<size_t> latest(graph.tensors.size(), kNone);
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (placements[id].is_given) {
      ranges.push_back({id, 0, end});
    }
  }
  for (size_t at = 0; at < groups.size(); ++at) {
    for (const TensorRead& read : groups[at].reads) {
      if (const size_t range = latest[read.tensor]; range != kNone) {
        const bool is_overwritten = overwrites(graph, placements, groups[at], read.tensor);
        ranges[range].end = std::max(ranges[range].end, is_overwritten ? at : ends[at]);
      }
    }
    for (const TensorId id : groups[at].writes) {
      if (graph.tensor(id).replaces < 0) {
        latest[id] = ranges.size();
        ranges.push_back({id, at, placements[id].is_result ? end : ends[at]});
      }
    }
  }
  return ranges;
}

std::vector<Bytes> bytes_held(const std::vector<LiveRange>& ranges, const Placements& placements,
                              size_t groups) {
  std::vector<Bytes> held(std::max<size_t>(groups, 1) + 1);
  for (const LiveRange& range : ranges) {
    held[range.begin] += placements[range.tensor].bytes;
    held[range.end] -= placements[range.tensor].bytes;
  }
  held.pop_back();
  std::partial_sum(held.begin(), held.end(), held.begin());
  return held;
}

}  // namespace tpusim
