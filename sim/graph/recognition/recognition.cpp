#include "sim/graph/recognition/recognition.h"

#include <algorithm>

namespace tpusim {

void recognise(Graph& graph) {
  recognise_functions(graph);
  recognise_masks(graph);
  recognise_divisible_weights(graph);
  recognise_blocks(graph);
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

void erase_unread(Graph& graph, std::vector<TensorId> loose) {
  const Users users(graph);
  std::vector<size_t> readers(graph.tensors.size());
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    readers[id] += users.of(id).size();
    if (const TensorId replaced = graph.tensor(id).replaces; replaced >= 0) {
      ++readers[replaced];
    }
  }
  std::vector<bool> is_erased(graph.tensors.size());
  std::vector<TensorId> erased;
  while (!loose.empty()) {
    const TensorId id = loose.back();
    loose.pop_back();
    const Tensor& tensor = graph.tensor(id);
    const std::optional<size_t> producer = users.producer(id);
    const bool may_go =
        producer ? graph.operators[*producer].results.size() == 1
                 : tensor.kind == TensorKind::Constant || tensor.kind == TensorKind::Activation;
    if (is_erased[id] || readers[id] > 0 || tensor.is_output || !may_go) {
      continue;
    }
    is_erased[id] = true;
    erased.push_back(id);
    for (const TensorId input :
         producer ? graph.operators[*producer].inputs : std::vector<TensorId>()) {
      --readers[input];
      loose.push_back(input);
    }
  }
  std::erase_if(graph.operators, [&](const Operator& op) { return is_erased[op.result()]; });
  erase_tensors(graph, erased);
}

}  // namespace tpusim
