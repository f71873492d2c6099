// What the operands of products really are, behind the nodes that lead to them.
#include <algorithm>

#include "sim/workload/onnx/passes.h"

namespace tpusim::onnx {
namespace {

bool only_rearranges(const Operator& op) {
  return op.opcode == Opcode::Reshape || op.opcode == Opcode::Transpose ||
         op.opcode == Opcode::Slice;
}

bool is_narrow(DataType type) {
  using enum DataType;
  return type == Int8 || type == Int4 || type == Float8 || type == Float8E5M2;
}

std::vector<bool> follows_from_inputs(const Graph& graph) {
  std::vector<bool> follows;
  for (const Tensor& tensor : graph.tensors) {
    follows.push_back(tensor.kind == TensorKind::Input);
  }
  for (const Operator& op : graph.operators) {
    follows[op.result()] = std::ranges::any_of(op.inputs, [&](TensorId id) { return follows[id]; });
  }
  return follows;
}

/// The stored tensors that products multiply the inputs by.
std::set<TensorId> find_weights(const Graph& graph) {
  const std::vector<bool> follows = follows_from_inputs(graph);
  std::set<TensorId> weights;
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const bool is_product = op->runs_on_arrays() && follows[op->result()];
    const bool passes_on = only_rearranges(*op) || op->opcode == Opcode::Concat ||
                           op->opcode == Opcode::Convert || op->opcode == Opcode::Quantize ||
                           op->opcode == Opcode::Dequantize;
    if (is_product || (passes_on && weights.contains(op->result()))) {
      weights.insert(op->inputs.begin(), op->inputs.end());
    }
  }
  std::erase_if(weights,
                [&](TensorId id) { return graph.tensor(id).kind != TensorKind::Parameter; });
  return weights;
}

}  // namespace

/// Beside initializers, nodes hold mostly masks and tables. A file that keeps all of its products'
/// weights in nodes keeps its biases and scales there too.
void settle_weights(Lowered& lowered) {
  const std::set<TensorId>& doubtful = lowered.hints.doubtful;
  const std::set<TensorId> weights = find_weights(lowered.graph);
  if (!weights.empty() && std::ranges::includes(doubtful, weights)) {
    return;
  }
  for (const TensorId id : doubtful) {
    if (!weights.contains(id)) {
      lowered.graph.tensor(id).kind = TensorKind::Constant;
    }
  }
}

void multiply_quantized(Graph& graph) {
  std::vector<Operator> operators;
  const auto add_tensor = [&](Tensor tensor) {
    graph.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(graph.tensors.size() - 1);
  };
  // A copy of an operator that works on quantized tensors. What then has no reader is dropped
  // later.
  const auto add_twin = [&](Operator op, Ids inputs, DataType type) {
    op.inputs = std::move(inputs);
    op.results = {add_tensor({op.name, graph.tensor(op.result()).shape, type})};
    return operators.emplace_back(std::move(op)).result();
  };
  const auto is_float = [&](TensorId id) { return is_floating(graph.tensor(id).type); };
  // For each dequantized tensor, the tensor that it came from.
  std::map<TensorId, TensorId> quantized;
  for (const Operator& op : graph.operators) {
    const auto first = quantized.find(op.inputs[0]);
    if (op.opcode == Opcode::Dequantize && is_narrow(graph.tensor(op.inputs[0]).type)) {
      quantized[op.result()] = op.inputs[0];
    } else if (only_rearranges(op) && first != quantized.end()) {
      quantized[op.result()] = add_twin(op, {first->second}, graph.tensor(first->second).type);
    } else if (op.runs_on_arrays() && first != quantized.end() &&
               quantized.contains(op.inputs[1]) &&
               is_float(first->second) == is_float(quantized[op.inputs[1]])) {
      const TensorId sums = add_twin(op, {first->second, quantized[op.inputs[1]]},
                                     is_float(first->second) ? DataType::Float32 : DataType::Int32);
      const TensorId scale = add_tensor(
          {op.name + "/scale", {}, graph.tensor(op.result()).type, TensorKind::Constant});
      operators.push_back({op.name + "/dequantize",
                           Opcode::Dequantize,
                           ElementwiseAttrs{},
                           {sums, scale},
                           op.results});
      continue;
    }
    operators.push_back(op);
  }
  graph.operators = std::move(operators);
}

}  // namespace tpusim::onnx
