#include "sim/compiler/memory_plan.h"

#include <algorithm>

namespace tpusim {
namespace {

/// From the first group during which a tensor is in HBM to the last. Empty if it never is.
struct Lifetime {
  size_t begin = 0;
  size_t end = 0;
};

std::vector<Lifetime> find_lifetimes(const Graph& graph, const Placements& placements,
                                     const std::vector<FusedGroup>& groups) {
  std::vector<Lifetime> lifetimes(graph.tensors.size(), {0, groups.size() + 1});
  for (const Operator& op : graph.operators) {
    lifetimes[static_cast<size_t>(op.output)] = {};
  }
  for (size_t at = 0; at < groups.size(); ++at) {
    for (const TensorId id : groups[at].writes) {
      lifetimes[static_cast<size_t>(id)] = {at, placements[id].is_result ? groups.size() : at + 1};
    }
    for (const TensorRead& read : groups[at].reads) {
      size_t& end = lifetimes[static_cast<size_t>(read.tensor)].end;
      end = std::max(end, at + 1);
    }
  }
  return lifetimes;
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph, const Placements& placements,
                       const std::vector<FusedGroup>& groups) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(graph, placements, groups);
  std::vector<MemoryPlan> changes(groups.size() + 2);
  for (size_t id = 0; id < lifetimes.size(); ++id) {
    const Tensor& tensor = graph.tensors[id];
    const Bytes unpadded(element_count(tensor.shape) * element_bytes(tensor.type));
    for (const auto& [at, sign] : {std::pair{lifetimes[id].begin, 1}, {lifetimes[id].end, -1}}) {
      changes[at].peak_bytes += placements[static_cast<TensorId>(id)].bytes * sign;
      changes[at].unpadded_bytes += unpadded * sign;
    }
  }
  MemoryPlan alive;
  MemoryPlan peak;
  for (const MemoryPlan& change : changes) {
    alive.peak_bytes += change.peak_bytes;
    alive.unpadded_bytes += change.unpadded_bytes;
    if (alive.peak_bytes > peak.peak_bytes) {
      peak = alive;
    }
  }
  return peak;
}

}  // namespace tpusim
