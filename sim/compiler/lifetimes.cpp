#include "sim/compiler/lifetimes.h"

#include <algorithm>
#include <numeric>

namespace tpusim {

std::vector<Stay> find_stays(const Graph& graph, const Placements& placements,
                             const std::vector<FusedGroup>& groups) {
  const size_t end = std::max<size_t>(groups.size(), 1);
  std::vector<Stay> stays;
  constexpr size_t kNone = ~size_t{0};
  std::vector<size_t> latest(graph.tensors.size(), kNone);
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (placements[id].is_given) {
      stays.push_back({id, 0, end});
    }
  }
  for (size_t at = 0; at < groups.size(); ++at) {
    for (const TensorRead& read : groups[at].reads) {
      if (const size_t stay = latest[static_cast<size_t>(read.tensor)]; stay != kNone) {
        stays[stay].end = std::max(stays[stay].end, at + 1);
      }
    }
    for (const TensorId id : groups[at].writes) {
      if (graph.tensor(id).replaces < 0) {
        latest[static_cast<size_t>(id)] = stays.size();
        stays.push_back({id, at, placements[id].is_result ? end : at + 1});
      }
    }
  }
  return stays;
}

std::vector<Bytes> bytes_held(const std::vector<Stay>& stays, const Placements& placements,
                              size_t groups) {
  std::vector<Bytes> held(std::max<size_t>(groups, 1) + 1);
  for (const Stay& stay : stays) {
    held[stay.begin] += placements[stay.tensor].bytes;
    held[stay.end] -= placements[stay.tensor].bytes;
  }
  held.pop_back();
  std::partial_sum(held.begin(), held.end(), held.begin());
  return held;
}

}  // namespace tpusim
