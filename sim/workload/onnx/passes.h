// The steps that turn a Model into a Graph, in the order in which they run.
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
  /// The number of examples in `tensors`, which differs from --batch if the file fixes its batch.
  int64_t batch = 1;
  /// The first input's batch axis, if a dimension's name or a recurrent layer identifies it.
  std::optional<int> batch_axis;
};

/// Gives each symbolic dimension its size.
BoundInputs bind_inputs(const Body& main, const WorkloadOptions& options);

struct Lowered {
  Graph graph;
  Hints hints;
};

/// Applies each node's rule, inlining branches and functions and unrolling loops.
Lowered lower(const Model& model, const BoundInputs& inputs);

/// Decides which of the model's stored tensors are learned weights.
void classify_weights(Lowered& lowered);

/// Where both operands of a matmul or convolution are dequantized, multiplies the quantized tensors
/// and dequantizes the sums. An integer operand and an fp8 operand are still multiplied as floats.
void multiply_quantized(Graph& graph);

/// Drops the operators that no output needs, and folds operators on constants and rearrangements of
/// weights, which a compiler would evaluate once, before the first run. Returns the parameters that
/// no output needs, which it drops too.
std::vector<Tensor> simplify(Lowered& lowered);

/// Whether `axis` of the first input can be the batch axis: no layer may combine elements from
/// different positions along that axis.
bool holds_examples(const Lowered& lowered, int axis);

/// Traces the batch axis through the graph, and rebuilds the graph with `batch` examples.
Graph rebatch(const Lowered& lowered, int axis, int64_t batch);

/// Whether an exporter has folded batch norm into other layers, or written it out as arithmetic.
bool hides_batch_norm(const Body& main);

}  // namespace tpusim::onnx
