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

Liveness::Liveness(const Graph& graph, const Placements& placements,
                   const std::vector<FusedGroup>& groups)
    : graph_(graph), placements_(placements) {
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (placements[id].is_given) {
      given_.push_back({id, true, placements[id].bytes});
    }
  }
  groups_.reserve(groups.size());
  for (const FusedGroup& group : groups) {
    add(group);
  }
}

size_t Liveness::add(const FusedGroup& group) {
  const Operator& op = graph_.operators[group.ops.back()];
  Group& added = groups_.emplace_back(Group{.first_read = reads_.size(),
                                            .reads = group.reads.size(),
                                            .first_write = writes_.size(),
                                            .uses_host = op.uses_host(),
                                            .is_update = op.phase == Phase::Update});
  if (const auto* attrs = std::get_if<CollectiveAttrs>(&op.attributes)) {
    added.exchanged = op.result();
    added.most_in_flight = attrs->most_in_flight;
  }
  for (const TensorRead& read : group.reads) {
    reads_.push_back({read.tensor, overwrites(graph_, placements_, group, read.tensor)});
  }
  for (const TensorId id : group.writes) {
    if (graph_.tensor(id).replaces < 0) {
      writes_.push_back({id, placements_[id].is_result, placements_[id].bytes});
      ++added.writes;
    }
  }
  return groups_.size() - 1;
}

GroupOrder Liveness::own_order() const {
  GroupOrder order(groups_.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<size_t> Liveness::ends(const GroupOrder& order) const {
  std::vector<size_t> ends(order.size());
  std::vector<size_t> next_reader(graph_.tensors.size(), order.size());
  std::vector<size_t> limited;
  size_t update = order.size();
  for (size_t at = order.size(); at-- > 0;) {
    const Group& group = groups_[order[at]];
    update = group.is_update ? at : update;
    ends[at] = at + 1;
    if (group.exchanged) {
      // The update waits for every collective but the transfers of its own state.
      ends[at] = std::min(group.uses_host && update == at ? order.size() : update,
                          next_reader[*group.exchanged]);
      if (group.most_in_flight > 0) {
        if (std::ssize(limited) >= group.most_in_flight) {
          ends[at] = std::min(ends[at], limited.end()[-group.most_in_flight]);
        }
        limited.push_back(at);
      }
    }
    for (const Read& read : reads(order[at])) {
      next_reader[read.tensor] = at;
    }
  }
  return ends;
}

std::vector<LiveRange> Liveness::ranges(const GroupOrder& order) const {
  const size_t end = std::max<size_t>(order.size(), 1);
  const std::vector<size_t> group_ends = ends(order);
  std::vector<LiveRange> ranges;
  ranges.reserve(given_.size() + writes_.size());
  constexpr size_t kNone = ~size_t{0};
  std::vector<size_t> latest(graph_.tensors.size(), kNone);
  for (const Write& given : given_) {
    ranges.push_back({given.tensor, 0, end, given.bytes});
  }
  for (size_t at = 0; at < order.size(); ++at) {
    for (const Read& read : reads(order[at])) {
      if (const size_t range = latest[read.tensor]; range != kNone) {
        ranges[range].end = std::max(ranges[range].end, read.is_overwritten ? at : group_ends[at]);
      }
    }
    const Group& group = groups_[order[at]];
    for (const Write& write : std::span(writes_).subspan(group.first_write, group.writes)) {
      latest[write.tensor] = ranges.size();
      ranges.push_back({write.tensor, at, write.is_result ? end : group_ends[at], write.bytes});
    }
  }
  return ranges;
}

std::vector<Bytes> bytes_held(const std::vector<LiveRange>& ranges, size_t groups) {
  std::vector<Bytes> held(std::max<size_t>(groups, 1) + 1);
  for (const LiveRange& range : ranges) {
    held[range.begin] += range.bytes;
    held[range.end] -= range.bytes;
  }
  held.pop_back();
  std::partial_sum(held.begin(), held.end(), held.begin());
  return held;
}

}  // namespace tpusim
