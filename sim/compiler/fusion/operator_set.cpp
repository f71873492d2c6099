#include "sim/compiler/fusion/operator_set.h"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <set>

namespace tpusim {
namespace {

/// Memory on the stack for the look-up tables of a group, which are small in nearly all groups.
class StackMemory {
 public:
  std::pmr::memory_resource* resource() { return &resource_; }

 private:
  std::array<std::byte, 2048> bytes_;
  std::pmr::monotonic_buffer_resource resource_{bytes_.data(), bytes_.size()};
};

}  // namespace

std::vector<TensorRead> outside_reads(const Graph& graph, const Placements& placements,
                                      const OperatorSet& ops) {
  constexpr size_t kInside = ~size_t{0};
  StackMemory memory;
  std::pmr::map<TensorId, size_t> places(memory.resource());
  std::vector<TensorRead> reads;
  reads.reserve(4);
  for (const size_t index : ops) {
    const Operator& op = graph.operators[index];
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const Placement& input = placements[op.inputs[i]];
      const size_t place = places.try_emplace(input.storage, reads.size()).first->second;
      if (place == kInside) {
        continue;
      }
      if (place == reads.size()) {
        reads.push_back({input.storage});
      }
      Bytes& bytes = reads[place].bytes;
      const auto part = [&] {
        return graph.tensor(op.inputs[i]).bytes_for(placements[op.result()].elements);
      };
      if (i == 0 && op.kind() == OpKind::Gather) {
        bytes += part();
      } else {
        const bool is_sliced = i == 0 && op.opcode == Opcode::Slice;
        bytes = std::max(bytes, is_sliced ? std::min(input.bytes, bytes + part()) : input.bytes);
      }
    }
    for (const TensorId id : op.results) {
      places[id] = kInside;
    }
  }
  return reads;
}

int64_t indexed_rows(const Graph& graph, const Operator& op) {
  Shape indices = graph.tensor(op.inputs[1]).shape;
  const bool is_gather = op.kind() == OpKind::Gather;
  const Shape& table = graph.tensor(is_gather ? op.inputs[0] : op.result()).shape;
  const int64_t moved = element_count(graph.tensor(is_gather ? op.result() : op.inputs[0]).shape);
  // The last axis of XLA's indices holds the coordinates of one window.
  const bool has_windows =
      op.opcode == Opcode::GatherWindows || op.opcode == Opcode::ScatterWindows;
  if (has_windows && indices.size() > 1 && indices.back() <= std::ssize(table)) {
    indices.pop_back();
  }
  return std::clamp<int64_t>(element_count(indices), 1, std::max<int64_t>(moved, 1));
}

OperatorSet ancestors(const Graph& graph, const Placements& placements, const OperatorSet& ops,
                      const std::vector<TensorId>& tensors) {
  StackMemory memory;
  std::pmr::set<TensorId> wanted(memory.resource());
  const auto want = [&](const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) {
      wanted.insert(placements[id].storage);
    }
  };
  want(tensors);
  OperatorSet found;
  for (size_t i = ops.size(); i-- > 0;) {
    const Operator& op = graph.operators[ops[i]];
    if (std::ranges::any_of(op.results, [&](TensorId id) { return wanted.contains(id); })) {
      found.push_back(ops[i]);
      want(op.inputs);
    }
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace tpusim
