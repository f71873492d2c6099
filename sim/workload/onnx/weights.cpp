// Looks through the nodes in front of matmuls and convolutions, to find which operands are weights
// and which are quantized.
#include <algorithm>

#include "sim/graph/recognition/recognition.h"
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

/// Finds the weights: the stored tensors that a matmul or convolution multiplies with a tensor that
/// depends on the model's inputs.
std::set<TensorId> find_weights(const Graph& graph) {
  const std::vector<bool> follows = depends_on_inputs(graph);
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

bool keeps_elements(const Operator& op) {
  return op.kind() == OpKind::Elementwise || op.kind() == OpKind::Movement;
}

/// Marks attention's scores: the tensors between a product of two activations and its softmax.
std::vector<bool> find_scores(const Graph& graph, const std::vector<bool>& follows) {
  std::vector<bool> after_product(graph.tensors.size());
  for (const Operator& op : graph.operators) {
    after_product[op.result()] =
        op.kind() == OpKind::Matmul
            ? follows[op.inputs[0]] && follows[op.inputs[1]]
            : keeps_elements(op) &&
                  std::ranges::any_of(op.inputs, [&](TensorId id) { return after_product[id]; });
  }
  std::vector<bool> scores(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    if (op->opcode == Opcode::Softmax || (keeps_elements(*op) && scores[op->result()])) {
      for (const TensorId id : op->inputs) {
        scores[id] = after_product[id];
      }
    }
  }
  return scores;
}

/// Whether a term of the scores is a mask: one [queries, keys] matrix for all heads. A learned
/// position bias differs from head to head.
bool is_mask_shape(const Shape& shape) {
  return shape.size() >= 2 && shape.back() > 1 &&
         (shape.size() == 2 || shape[shape.size() - 3] == 1);
}

/// Makes constants of the stored tensors that cannot be learned: those that reach the results only
/// as a condition, as a mask of attention's scores, or as the angles of a rotary embedding.
void demote_tables(Graph& graph) {
  const std::vector<bool> follows = depends_on_inputs(graph);
  const std::vector<bool> scores = find_scores(graph, follows);
  std::vector<bool> is_learned(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const Tensor& out = graph.tensor(op->result());
    if (!follows[op->result()] && !out.is_output &&
        (!is_learned[op->result()] || out.type == DataType::Bool)) {
      continue;
    }
    for (const TensorId id : op->inputs) {
      const bool is_mask = scores[op->result()] && op->kind() == OpKind::Elementwise &&
                           is_mask_shape(graph.tensor(id).shape);
      const bool is_angles = op->opcode == Opcode::Rotary && id != op->inputs[0];
      is_learned[id] = is_learned[id] || !(is_mask || is_angles);
    }
  }
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensor(id).kind == TensorKind::Parameter && !is_learned[id]) {
      graph.tensor(id).kind = TensorKind::Constant;
    }
  }
}

}  // namespace

/// In a file that has initializers, the tensors stored in nodes are mostly masks and tables, so
/// they become constants unless they are used as weights. A file that stores all of its weight
/// matrices in nodes stores its biases and scales there too, so all such tensors stay parameters.
void classify_weights(Lowered& lowered) {
  demote_tables(lowered.graph);
  const std::set<TensorId>& node_held = lowered.hints.node_held;
  const std::set<TensorId> weights = find_weights(lowered.graph);
  if (!weights.empty() && std::ranges::includes(node_held, weights)) {
    return;
  }
  for (const TensorId id : node_held) {
    if (!weights.contains(id)) {
      lowered.graph.tensor(id).kind = TensorKind::Constant;
    }
  }
}

void multiply_quantized(Graph& graph) {
  std::vector<Operator> operators;
  // Adds a copy of `op` that reads the quantized tensors `inputs`. If the original operator is left
  // without readers, simplify() drops it.
  const auto add_quantized_copy = [&](Operator op, Ids inputs, DataType type) {
    op.inputs = std::move(inputs);
    op.results = {graph.add_tensor({op.name, graph.tensor(op.result()).shape, type})};
    return operators.emplace_back(std::move(op)).result();
  };
  const auto is_float = [&](TensorId id) { return is_floating(graph.tensor(id).type); };
  // For each dequantized tensor, the quantized tensor from which it came.
  std::map<TensorId, TensorId> quantized;
  for (const Operator& op : graph.operators) {
    const auto first = quantized.find(op.inputs[0]);
    if (op.opcode == Opcode::Dequantize && is_narrow(graph.tensor(op.inputs[0]).type)) {
      quantized[op.result()] = op.inputs[0];
    } else if (only_rearranges(op) && first != quantized.end()) {
      quantized[op.result()] =
          add_quantized_copy(op, {first->second}, graph.tensor(first->second).type);
    } else if (op.runs_on_arrays() && first != quantized.end() &&
               quantized.contains(op.inputs[1]) &&
               is_float(first->second) == is_float(quantized[op.inputs[1]])) {
      const TensorId sums =
          add_quantized_copy(op, {first->second, quantized[op.inputs[1]]},
                             is_float(first->second) ? DataType::Float32 : DataType::Int32);
      const TensorId scale = graph.add_tensor(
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
