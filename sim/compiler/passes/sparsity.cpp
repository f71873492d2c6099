#include "sim/compiler/passes/sparsity.h"

#include <algorithm>

namespace tpusim {
namespace {

bool can_prune(const Graph& graph, const Operator& op, Sparsity sparsity) {
  if (!op.runs_on_arrays()) {
    return false;
  }
  const auto* conv = std::get_if<ConvolutionAttrs>(&op.attributes);
  const bool is_depthwise =
      conv && conv->groups > 1 && conv->groups == graph.tensor(op.inputs[0]).shape[1];
  return !is_depthwise &&
         useful_macs(graph, op) / element_count(graph.tensor(op.result()).shape) >= sparsity.group;
}

/// Adds the tensor and its casts and transposes to `found`. Returns false if any of them must stay
/// dense.
bool collect(const Graph& graph, const Users& users, TensorId id, Sparsity sparsity,
             std::vector<TensorId>& found) {
  found.push_back(id);
  return !users.of(id).empty() && std::ranges::all_of(users.of(id), [&](size_t user) {
    const Operator& op = graph.operators[user];
    return op.opcode == Opcode::Convert || op.opcode == Opcode::Transpose
               ? collect(graph, users, op.result(), sparsity, found)
               : can_prune(graph, op, sparsity);
  });
}

}  // namespace

void apply_sparsity(Graph& graph, const CompileOptions& options) {
  const auto any_sparse = [&] {
    return std::ranges::any_of(
        graph.tensors, [](const Tensor& tensor) { return tensor.packing.sparsity.is_sparse(); });
  };
  if (options.train && any_sparse()) {
    graph.warnings.emplace_back("sparse weights are trained as dense ones");
    std::ranges::for_each(graph.tensors, [](Tensor& tensor) { tensor.packing.sparsity = {}; });
  }
  if (!options.sparsity && !any_sparse()) {
    return;
  }
  const Users users(graph);
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Sparsity sparsity = options.sparsity.value_or(graph.tensor(id).packing.sparsity);
    std::vector<TensorId> copies;
    if (graph.tensor(id).kind == TensorKind::Parameter &&
        collect(graph, users, id, sparsity, copies)) {
      std::ranges::for_each(copies,
                            [&](TensorId copy) { graph.tensor(copy).packing.sparsity = sparsity; });
    }
  }
  if (options.sparsity && options.sparsity->is_sparse() && !any_sparse()) {
    graph.warnings.emplace_back(
        "--sparsity has no effect: no matmul or convolution has weights that it can prune");
  }
}

}  // namespace tpusim
