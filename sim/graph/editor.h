#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sim/graph/opcodes.h"

namespace tpusim {

inline constexpr std::string_view kCastSuffix = "/cast";

/// Appends operators to a graph for a pass that knows their shapes, all in one phase.
class GraphEditor {
 public:
  GraphEditor(Graph& graph, Phase phase) : graph_(graph), phase_(phase) {}

  /// A copy, since adding a tensor moves the others.
  [[nodiscard]] Tensor tensor(TensorId id) const { return graph_.tensor(id); }

  /// A parameter, or a cast of one.
  [[nodiscard]] bool holds_weights(TensorId id) const {
    return graph_.tensor(id).kind == TensorKind::Parameter ||
           graph_.tensor(id).name.ends_with(kCastSuffix);
  }

  TensorId add_tensor(Tensor tensor) {
    graph_.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(graph_.tensors.size()) - 1;
  }

  /// The result has the shape and type of `like`.
  TensorId add(Operator op, const Tensor& like) {
    op.phase = op.kind == OpKind::Collective ? Phase::Exchange : phase_;
    op.output = add_tensor({op.name, like.shape, like.type});
    return graph_.operators.emplace_back(std::move(op)).output;
  }

  TensorId add(const std::string& name, const std::string& function, std::vector<TensorId> inputs,
               const Tensor& like, std::vector<int> axes = {}) {
    return add({.name = name,
                .kind = known_function(function).kind,
                .function = function,
                .inputs = std::move(inputs),
                .axes = std::move(axes)},
               like);
  }

  /// Elementwise work whose result takes the place of its first input.
  TensorId update(const std::string& name, const std::string& function,
                  const std::vector<TensorId>& inputs) {
    const TensorId result = add(name, function, inputs, tensor(inputs[0]));
    graph_.tensor(result).replaces = inputs[0];
    graph_.tensor(result).is_output = true;
    return result;
  }

 private:
  Graph& graph_;
  Phase phase_;
};

}  // namespace tpusim
