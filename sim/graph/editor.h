#pragma once

#include <string>
#include <utility>
#include <vector>

#include <algorithm>
#include "sim/graph/graph.h"

namespace tpusim {

/// Appends operators to a graph, all in one phase. It infers no shapes: the calling pass gives
/// them.
class GraphEditor {
 public:
  GraphEditor(Graph& graph, Phase phase) : graph_(graph), phase_(phase) {}

  /// Returns a copy, since adding a tensor invalidates references to the others.
  [[nodiscard]] Tensor tensor(TensorId id) const { return graph_.tensor(id); }

  TensorId add_tensor(Tensor tensor) { return graph_.add_tensor(std::move(tensor)); }

  /// The result has the shape and type of `like`.
  TensorId add(Operator op, const Tensor& like) {
    op.phase = phase_;
    op.results = {add_tensor(
        {.name = op.name, .shape = like.shape, .type = like.type, .is_scores = like.is_scores})};
    return graph_.operators.emplace_back(std::move(op)).result();
  }

  TensorId add(const std::string& name, Opcode opcode, std::vector<TensorId> inputs,
               const Tensor& like, std::vector<int> axes = {}) {
    return add({name, opcode, axis_attributes(opcode, std::move(axes)), std::move(inputs)}, like);
  }

  TensorId add_collective(const std::string& name, Opcode opcode, const CollectiveAttrs& attrs,
                          TensorId input, const Tensor& like) {
    return add({name, opcode, attrs, {input}}, like);
  }

  /// Adds another result to the operator whose first result is `first`.
  TensorId add_result(TensorId first, const std::string& name, const Tensor& like) {
    const auto op = std::find_if(graph_.operators.rbegin(), graph_.operators.rend(),
                                 [&](const Operator& each) { return each.result() == first; });
    return op->results.emplace_back(add_tensor({name, like.shape, like.type}));
  }

  /// Adds an elementwise operator that updates its first input in place.
  TensorId update(const std::string& name, Opcode opcode, const std::vector<TensorId>& inputs) {
    const TensorId result = add(name, opcode, inputs, tensor(inputs[0]));
    graph_.tensor(result).replaces = inputs[0];
    graph_.tensor(result).is_output = true;
    return result;
  }

 private:
  Graph& graph_;
  Phase phase_;
};

}  // namespace tpusim
