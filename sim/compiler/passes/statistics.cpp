#include "sim/compiler/passes/statistics.h"

#include <algorithm>
#include <utility>

#include "sim/graph/editor.h"
#include "sim/graph/shapes.h"

namespace tpusim {
namespace {

void copy_around_layer_norms(Graph& graph) {
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (op.function != "layer_norm" || op.is_gradient) {
      graph.operators.push_back(std::move(op));
      continue;
    }
    GraphEditor editor(graph, op.phase);
    const TensorId result = op.output;
    op.inputs[0] = editor.add(op.name + "/relayout_in", "relayout", {op.inputs[0]},
                              editor.tensor(op.inputs[0]));
    const TensorId normalized = editor.add(op, editor.tensor(result));
    graph.operators.push_back({.name = op.name + "/relayout_out",
                               .kind = OpKind::Movement,
                               .function = "relayout",
                               .inputs = {normalized},
                               .output = result,
                               .phase = op.phase});
  }
}

}  // namespace

void split_statistics(Graph& graph, const CompilerPolicy& policy) {
  if (policy.layer_norm_relayout) {
    copy_around_layer_norms(graph);
  }
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (op.kind == OpKind::Normalization) {
      const Shape shape = graph.tensor(op.inputs[0]).shape;
      // The statistics need the full-size inputs, and each other, but no scale or shift.
      std::vector<TensorId> inputs;
      std::ranges::copy_if(op.inputs, std::back_inserter(inputs),
                           [&](TensorId input) { return graph.tensor(input).shape == shape; });
      int index = 0;
      for (const Statistic& statistic : statistics_of(op)) {
        Operator reduction = op;
        reduction.name.append("/").append(statistic.name);
        reduction.kind = OpKind::Reduction;
        reduction.inputs = inputs;
        reduction.statistic = index++;
        reduction.output = static_cast<TensorId>(graph.tensors.size());
        graph.tensors.push_back(
            {reduction.name, reduction_shape(shape, op.axes, true), DataType::Float32});
        inputs.push_back(reduction.output);
        op.inputs.push_back(reduction.output);
        graph.operators.push_back(std::move(reduction));
      }
      op.kind = OpKind::Elementwise;
    }
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace tpusim
