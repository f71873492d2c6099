#include "sim/graph/recognition/recognition.h"

#include <algorithm>

namespace tpusim {

void recognise(Graph& graph) {
  join_transposes(graph);
  recognise_experts(graph);
  recognise_functions(graph);
  recognise_loss(graph);
  order_step(graph);
  recognise_divisible_weights(graph);
  recognise_blocks(graph);
}

TensorId origin(const Graph& graph, const Users& users, TensorId id) {
  for (std::optional<size_t> index; (index = users.producer(id));) {
    const Operator& op = graph.operators[*index];
    if (op.opcode != Opcode::Reshape && op.opcode != Opcode::Transpose &&
        op.opcode != Opcode::Broadcast && op.opcode != Opcode::Convert) {
      break;
    }
    id = op.inputs[0];
  }
  return id;
}

std::vector<bool> depends_on_inputs(const Graph& graph) {
  std::vector<bool> depends(graph.tensors.size());
  for (size_t id = 0; id < depends.size(); ++id) {
    depends[id] = graph.tensors[id].kind == TensorKind::Input;
  }
  for (const Operator& op : graph.operators) {
    const bool any = std::ranges::any_of(op.inputs, [&](TensorId id) { return depends[id]; });
    for (const TensorId id : op.results) {
      depends[id] = any;
    }
  }
  return depends;
}

}  // namespace tpusim
