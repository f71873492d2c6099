
#include <algorithm>

#include "sim/compiler/training/gradient_rules.h"

namespace tpusim {
namespace {

/// If the operator at `index` is a dropout or a max pooling, makes it write down its choices, and
/// makes its gradient, which is the graph's last operator, read them.
void save_mask(Graph& graph, size_t index) {
  Operator& op = graph.operators[index];
  if (op.opcode == Opcode::Dropout || op.opcode == Opcode::MaxPool) {
    const DataType type = op.opcode == Opcode::Dropout ? DataType::Bool : DataType::Int64;
    op.results.push_back(
        graph.add_tensor({op.name + "/mask", graph.tensor(op.result()).shape, type}));
    graph.operators.back().inputs.push_back(op.results.back());
  }
}

}  // namespace

std::vector<bool> find_differentiable(const Graph& graph, const std::vector<TensorId>& wanted) {
  std::vector<bool> differentiable(graph.tensors.size());
  for (const TensorId id : wanted) {
    differentiable[id] = true;
  }
  for (const Operator& op : graph.operators) {
    const bool depends =
        op.opcode != Opcode::StopGradient &&
        std::ranges::any_of(op.inputs, [&](TensorId id) { return differentiable[id]; });
    for (const TensorId id : op.results) {
      differentiable[id] = differentiable[id] || (depends && is_floating(graph.tensor(id).type));
    }
  }
  return differentiable;
}

void add_backward(Graph& graph, const std::vector<TensorId>& wanted, const Mesh& sync_batch_norm,
                  bool saves_masks, std::vector<TensorId>& gradients) {
  const std::vector<bool> differentiable = find_differentiable(graph, wanted);
  const auto is_weights = [&graph, users = Users(graph)](TensorId id) {
    const std::optional<size_t> cast = users.producer(id);
    const bool is_cast = cast && graph.operators[*cast].opcode == Opcode::Convert;
    return graph.tensor(is_cast ? graph.operators[*cast].inputs[0] : id).kind ==
           TensorKind::Parameter;
  };
  GraphEditor editor(graph, Phase::Backward);
  for (size_t index = graph.operators.size(); index-- > 0;) {
    const Operator op = graph.operators[index];
    const TensorId from_result = gradients[op.result()];
    if (from_result == kNoGradient) {
      continue;
    }
    GradientRules rules(editor, op, from_result, sync_batch_norm);
    // The weights' gradient is built first, so that the activation gradient is produced last, just
    // before the next backward operator reads it.
    for (size_t i = op.inputs.size(); i-- > 0;) {
      const auto input = static_cast<size_t>(op.inputs[i]);
      const TensorId part =
          differentiable[input] ? rules.gradient(i, is_weights(op.inputs[i])) : kNoGradient;
      if (saves_masks && part != kNoGradient) {
        save_mask(graph, index);
      }
      TensorId& sum = gradients[input];
      if (part == kNoGradient || sum == kNoGradient) {
        sum = std::max(sum, part);
        continue;
      }
      const Tensor so_far = editor.tensor(sum);
      const std::string name = graph.tensors[input].name + "/grad_sum";
      const bool in_place = so_far.kind == TensorKind::Gradient || so_far.replaces >= 0;
      sum = in_place ? editor.update(name, Opcode::Add, {sum, part})
                     : editor.add(name, Opcode::Add, {part, sum}, so_far);
    }
  }
}

}  // namespace tpusim
