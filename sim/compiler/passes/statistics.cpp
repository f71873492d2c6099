#include "sim/compiler/passes/statistics.h"

#include <algorithm>
#include <utility>

#include "sim/graph/editor.h"
#include "sim/graph/shapes.h"

namespace tpusim {

void copy_around_layer_norms(Graph& graph, const CompilerPolicy& policy) {
  if (!policy.layer_norm_relayout) {
    return;
  }
  const Users users(graph);
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (op.opcode != Opcode::LayerNorm || op.is_gradient) {
      graph.operators.push_back(std::move(op));
      continue;
    }
    GraphEditor editor(graph, op.phase);
    const TensorId result = op.result();
    if (graph.tensor(op.inputs[0]).kind == TensorKind::Input) {
      op.inputs[0] = editor.add(op.name + "/relayout_in", Opcode::Relayout, {op.inputs[0]},
                                editor.tensor(op.inputs[0]));
    }
    if (!users.of(result).empty()) {
      graph.operators.push_back(std::move(op));
      continue;
    }
    const TensorId normalized = editor.add(op, editor.tensor(result));
    graph.operators.push_back({op.name + "/relayout_out",
                               Opcode::Relayout,
                               MovementAttrs{},
                               {normalized},
                               {result},
                               op.phase});
  }
}

void split_statistics(Graph& graph) {
  for (Operator& op : std::exchange(graph.operators, {})) {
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
