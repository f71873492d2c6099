// Finds attention by its pattern of operators, however the model file spells it.
#pragma once

#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

/// One occurrence of attention: a matmul of two activations, elementwise work, a softmax along the
/// keys, and a matmul with the values. No other operator reads the tensors between the two matmuls.
struct AttentionSite {
  /// The site's operators, from the first product to the second.
  std::vector<size_t> ops;
  TensorId queries = -1;
  TensorId keys = -1;
  TensorId values = -1;
  /// The other non-scalar inputs of the elementwise work: causal masks, and any other terms.
  std::vector<TensorId> masks;
  std::vector<TensorId> terms;
  AttentionAttrs attrs;
};

/// The graph's attention sites, in the order of their softmax operators.
std::vector<AttentionSite> find_attention(const Graph& graph);

}  // namespace tpusim
