#include "sim/compiler/passes/statistics.h"

#include <algorithm>
#include <utility>

#include "sim/graph/editor.h"
#include "sim/graph/shapes.h"

namespace tpusim {

namespace {

/// A matmul may read its operand more than once, so the exponentials of attention's scores are
/// stored, and only the division is left for the matmul that reads them.
void store_exponentials(Graph& graph, Operator softmax, bool rounds_operands) {
  GraphEditor editor(graph, softmax.phase);
  const TensorId scores = softmax.inputs[0];
  const std::vector<int> axes = softmax.as<NormalizationAttrs>().axes;
  const Tensor row{.shape = reduction_shape(graph.tensor(scores).shape, axes, true),
                   .type = DataType::Float32};
  const auto add = [&](const std::string& name, Opcode opcode, Attributes attributes,
                       std::vector<TensorId> inputs, const Tensor& like) {
    Operator op = softmax;
    op.name += name;
    op.opcode = opcode;
    op.attributes = std::move(attributes);
    op.inputs = std::move(inputs);
    return editor.add(std::move(op), like);
  };
  std::vector<TensorId> inputs = softmax.inputs;
  inputs.push_back(add("/max", Opcode::Softmax, ReductionAttrs{axes, 0}, {scores}, row));
  Tensor stored = editor.tensor(softmax.result());
  stored.type =
      rounds_operands && stored.type == DataType::Float32 ? DataType::BFloat16 : stored.type;
  const TensorId powers = add("/exp", Opcode::Softmax, ElementwiseAttrs{}, inputs, stored);
  softmax.inputs = {powers, add("/sum", Opcode::ReduceSum, ReductionAttrs{axes}, {powers}, row)};
  softmax.opcode = Opcode::Div;
  softmax.attributes = ElementwiseAttrs{};
  graph.operators.push_back(std::move(softmax));
}

}  // namespace

void split_statistics(Graph& graph, bool stores_exponentials, bool rounds_operands) {
  // A training step stores the softmax's result in any case.
  stores_exponentials &= !graph.is_training_step();
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (stores_exponentials && op.opcode == Opcode::Softmax &&
        graph.tensor(op.result()).is_scores) {
      store_exponentials(graph, std::move(op), rounds_operands);
      continue;
    }
    if (op.kind() == OpKind::Normalization) {
      const Shape shape = graph.tensor(op.inputs[0]).shape;
      // A statistic reads the full-size inputs and the earlier statistics, but no scale or shift.
      std::vector<TensorId> inputs;
      std::ranges::copy_if(op.inputs, std::back_inserter(inputs),
                           [&](TensorId input) { return graph.tensor(input).shape == shape; });
      size_t index = 0;
      for (const Statistic& statistic : statistics_of(op)) {
        Operator reduction = op;
        reduction.name.append("/").append(statistic.name);
        reduction.attributes = ReductionAttrs{op.as<NormalizationAttrs>().axes, index++};
        reduction.inputs = inputs;
        const TensorId value =
            GraphEditor(graph, op.phase)
                .add(std::move(reduction),
                     {.shape = reduction_shape(shape, op.axes(), true), .type = DataType::Float32});
        inputs.push_back(value);
        op.inputs.push_back(value);
      }
      op.attributes = ElementwiseAttrs{};
    }
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace tpusim
