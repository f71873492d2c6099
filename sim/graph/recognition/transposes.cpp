// PyTorch's exporter transposes the last axes of a tensor by merging its other axes, transposing,
// and splitting them again.
#include <algorithm>
#include <numeric>

#include "sim/graph/recognition/recognition.h"
#include "sim/graph/recognition/rewrite.h"

namespace tpusim {

void join_transposes(Graph& graph) {
  const Users users(graph);
  Rewrite rewrite(graph);
  const auto before = [&](const Operator* op, Opcode opcode) -> const Operator* {
    const std::optional<size_t> index =
        op != nullptr ? users.producer(op->inputs[0]) : std::nullopt;
    return index && graph.operators[*index].opcode == opcode ? &graph.operators[*index] : nullptr;
  };
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    const Operator& split = graph.operators[index];
    const Operator* transpose =
        split.opcode == Opcode::Reshape ? before(&split, Opcode::Transpose) : nullptr;
    const Operator* merge = before(transpose, Opcode::Reshape);
    if (merge == nullptr || transpose->axes().empty() || transpose->axes()[0] != 0 ||
        users.of(transpose->result()).size() > 1 || graph.tensor(transpose->result()).layout) {
      continue;
    }
    Shape shape = graph.tensor(split.result()).shape;
    const Shape& merged = graph.tensor(merge->result()).shape;
    const Shape& transposed = graph.tensor(transpose->result()).shape;
    const auto gained = static_cast<int>(std::ssize(shape) - std::ssize(merged));
    if (gained < 1 ||
        !std::equal(transposed.begin() + 1, transposed.end(), shape.begin() + gained + 1)) {
      continue;
    }
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (size_t axis = 1; axis < merged.size(); ++axis) {
      order[gained + axis] = gained + transpose->axes()[axis];
      shape[gained + axis] = merged[axis];
    }
    TensorId input = merge->inputs[0];
    if (graph.tensor(input).shape != shape) {
      input = rewrite.add(*merge, shape, graph.tensor(input).type);
    }
    rewrite.replace(index, Opcode::Transpose, MovementAttrs{order}, {input});
  }
  rewrite.apply();
}

}  // namespace tpusim
