// The steps from a Model to a Graph, in their order.
#pragma once

#include <vector>

#include "sim/workload/common/options.h"
#include "sim/workload/onnx/rules/node_context.h"

namespace tpusim::onnx {

/// The nodes that the outputs need, in order.
std::vector<const Node*> live_nodes(const Body& body);

/// Throws one InputError that lists every live operator that is not modelled.
void check_modelled(const Model& model);

struct BoundInputs {
  std::vector<Tensor> tensors;
  /// The examples in `tensors`. They differ from --batch if the file fixes its batch.
  int64_t batch = 1;
  /// Of the first input: the axis that holds the examples, if a name or a recurrent layer says.
  std::optional<int> batch_axis;
};

/// Gives each symbolic dimension its size.
BoundInputs bind_inputs(const Body& main, const WorkloadOptions& options);

struct Lowered {
  Graph graph;
  Hints hints;
};

/// Applies each node's rule, with branches, loops and functions written out in place.
Lowered lower(const Model& model, const BoundInputs& inputs);

/// Decides which of the tensors that nodes hold are weights.
void settle_weights(Lowered& lowered);

/// Where both operands of a product are dequantized, multiplies the quantized tensors and
/// dequantizes the sums. An integer operand with an fp8 one is left to multiply as floats.
void multiply_quantized(Graph& graph);

/// Drops what no output needs, and folds what a compiler would do once, before the first run.
void simplify(Lowered& lowered);

/// Whether every layer keeps the places along this axis of the first input apart, as it does
/// examples.
bool holds_examples(const Lowered& lowered, int axis);

/// Follows that axis through the graph, and gives it another size.
Graph rebatch(const Lowered& lowered, int axis, int64_t batch);

/// Whether an exporter has folded batch norm into other layers, or written it out as arithmetic.
bool hides_batch_norm(const Body& main);

}  // namespace tpusim::onnx
