// Finds attention by its pattern of operators, however the model file spells it.
#pragma once

#include <optional>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

/// The backward pass of attention, in a training step that came with one.
struct AttentionGradient {
  /// The product that gives the gradient of the scores, and the work that follows on them.
  std::vector<size_t> ops;
  /// The gradient of attention's result.
  TensorId from_result = -1;
  /// The products that give the gradients of the queries, and of the keys and the values.
  std::vector<size_t> of_queries;
  std::vector<size_t> of_keys;
};

/// One occurrence of attention: a matmul of two activations, elementwise work, a softmax along the
/// keys, and a matmul with the values. Only its gradient also reads the tensors between the two
/// matmuls.
struct AttentionSite {
  /// The site's operators, from the first product to the second.
  std::vector<size_t> ops;
  TensorId queries = -1;
  TensorId keys = -1;
  TensorId values = -1;
  /// The other inputs of the elementwise work, apart from scalars and a causal mask.
  std::vector<TensorId> terms;
  AttentionAttrs attrs;
  std::optional<AttentionGradient> gradient;
};

/// The graph's attention sites, in the order of their softmax operators.
std::vector<AttentionSite> find_attention(const Graph& graph);

}  // namespace tpusim
