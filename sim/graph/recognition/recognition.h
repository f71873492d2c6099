// Exporters write a model in small operators, each in its own way. These passes find what a trace
// states outright, so that a model costs the same, and takes the same options, from any file.
#pragma once

#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

/// Runs all of the passes below, in order.
void recognise(Graph& graph);

/// Replaces a transpose between two reshapes that undo each other with one transpose.
void join_transposes(Graph& graph);

/// Replaces a product with weights that are gathered for each row by a grouped matmul.
void recognise_experts(Graph& graph);

/// Replaces each activation, softmax, norm and rotary embedding that is written out with one
/// operator, and likewise its gradient.
void recognise_functions(Graph& graph);

/// Replaces a training step's softmax cross-entropy and its gradient with one operator.
void recognise_loss(Graph& graph);

/// Puts a training step in the order of those that the compiler makes.
void order_step(Graph& graph);

/// Marks the weights of attention and of feed-forward layers that a mesh may divide.
void recognise_divisible_weights(Graph& graph);

/// Numbers the repeats of a block of layers, unless the graph has blocks already.
void recognise_blocks(Graph& graph);

/// The tensor that `id` is a copy of, perhaps rearranged, repeated or in another type.
TensorId origin(const Graph& graph, const Users& users, TensorId id);

/// For each tensor, whether it depends on the graph's inputs, and so is not stored with the model.
std::vector<bool> depends_on_inputs(const Graph& graph);

}  // namespace tpusim
