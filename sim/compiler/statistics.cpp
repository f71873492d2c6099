#include "sim/compiler/statistics.h"

#include <algorithm>
#include <utility>

#include "sim/workload/functions.h"
#include "sim/workload/shapes.h"

namespace tpusim {

void split_statistics(Graph& graph) {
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
