// Exporters write a model in small operators, each in its own way. These passes find what a trace
// states outright, so that a model costs the same, and takes the same options, from any file.
#pragma once

#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

/// Runs all of the passes below, in order.
void recognise(Graph& graph);

/// Replaces each activation, softmax, norm and rotary embedding that is written out with one
/// operator.
void recognise_functions(Graph& graph);

/// Marks the causal masks that attention computes from the positions of its tokens.
void recognise_masks(Graph& graph);

/// Marks the weights of attention and of feed-forward layers that a mesh may divide.
void recognise_divisible_weights(Graph& graph);

/// Numbers the repeats of a block of layers, unless the graph has blocks already.
void recognise_blocks(Graph& graph);

/// For each tensor, whether it depends on the graph's inputs, and so is not stored with the model.
std::vector<bool> depends_on_inputs(const Graph& graph);

/// Erases the operators that compute only `loose` tensors, which lost their readers, and then
/// whatever only those operators read. Weights and inputs stay.
void erase_unread(Graph& graph, std::vector<TensorId> loose);

}  // namespace tpusim
