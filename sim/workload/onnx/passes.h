// The steps from a Model to a Graph, in their order.
#pragma once

#include <vector>

#include "sim/workload/common/options.h"
#include "sim/workload/onnx/model.h"

namespace tpusim::onnx {

/// The nodes that the outputs need, in order.
std::vector<const Node*> live_nodes(const Body& body);

/// Throws one InputError that lists every live operator that is not modelled.
void check_modelled(const Model& model);

struct BoundInputs {
  std::vector<Tensor> tensors;
  /// The examples in `tensors`. They differ from --batch if the file fixes its batch.
  int64_t batch = 1;
};

/// Gives each symbolic dimension its size.
BoundInputs bind_inputs(const std::vector<Input>& inputs, const WorkloadOptions& options);

/// Applies each node's rule, with branches, loops and functions written out in place.
Graph lower(const Model& model, const BoundInputs& inputs);

/// Drops what no output needs, and folds what a compiler would do once, before the first run.
void simplify(Graph& graph);

/// Follows the first axis of the inputs through the graph, and gives it another size.
Graph rebatch(const Graph& graph, int64_t batch);

}  // namespace tpusim::onnx
