#include "sim/graph/recognition/cone.h"

#include <algorithm>
#include <set>

#include "sim/graph/recognition/recognition.h"

namespace tpusim {

ConeFinder::ConeFinder(const Graph& graph)
    : graph_(graph),
      users_(graph),
      is_data_(depends_on_inputs(graph)),
      is_part_(graph.tensors.size()) {
  const auto elements = [&](TensorId id) { return element_count(graph.tensor(id).shape); };
  for (const Operator& op : graph.operators) {
    const bool keeps = op.kind() == OpKind::Elementwise || op.opcode == Opcode::Reshape;
    const auto is_like_part = [&](TensorId id) {
      return is_part_[id] && elements(id) == elements(op.result());
    };
    is_part_[op.result()] =
        is_data_[op.result()] && (op.kind() == OpKind::Reduction || op.opcode == Opcode::Slice ||
                                  (keeps && std::ranges::any_of(op.inputs, is_like_part)));
  }
}

bool ConeFinder::is_side_input(TensorId id, int64_t elements) const {
  return !is_data_[id] || (!is_part_[id] && element_count(graph_.tensor(id).shape) < elements);
}

std::optional<Cone> ConeFinder::find(size_t last, const OpcodeSet& allowed,
                                     const std::function<bool(const Cone&)>& accepts) const {
  // No function takes more operators than this, and the limit keeps the search linear.
  constexpr size_t kMostOperators = 96;
  const Shape& shape = graph_.tensor(graph_.operators[last].result()).shape;
  const int64_t elements = element_count(shape);
  Cone cone;
  // The tensors that are read and not yet explained. The one that was computed last goes next.
  std::set<std::pair<std::optional<size_t>, TensorId>> open;
  for (std::optional<size_t> next = last; next && cone.ops.size() < kMostOperators;) {
    const Operator& op = graph_.operators[*next];
    if (!allowed.has(op.opcode) || op.phase != graph_.operators[last].phase) {
      break;
    }
    cone.ops.push_back(*next);
    cone.opcodes.add(op.opcode);
    if (op.kind() == OpKind::Reduction) {
      cone.reductions.push_back(&op);
    }
    for (const TensorId id : op.inputs) {
      if (!is_side_input(id, elements)) {
        open.emplace(users_.producer(id), id);
      } else if (element_count(graph_.tensor(id).shape) > 1 &&
                 std::ranges::count(cone.sides, id) == 0) {
        cone.sides.push_back(id);
      }
    }
    if (open.empty()) {
      break;
    }
    cone.root = open.rbegin()->second;
    if (open.size() == 1 && graph_.tensor(cone.root).shape == shape && accepts(cone)) {
      return cone;
    }
    next = users_.producer(cone.root);
    open.erase(std::prev(open.end()));
  }
  return std::nullopt;
}

bool ConeFinder::is_closed(const Cone& cone) const {
  return std::ranges::all_of(std::span(cone.ops).subspan(1), [&](size_t index) {
    const TensorId id = graph_.operators[index].result();
    return !graph_.tensor(id).is_output && std::ranges::all_of(users_.of(id), [&](size_t reader) {
      return std::ranges::count(cone.ops, reader) > 0;
    });
  });
}

}  // namespace tpusim
