// Finds attention by its shape, however a file wrote it out, and makes it one kernel.
#pragma once

#include <vector>
#include "sim/graph/graph.h"

namespace tpusim {

/// A product of two activations, elementwise work, a softmax along its keys, and a product with the
/// values, with nothing else reading what lies between the two products.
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

void mark_scores(Graph& graph);

/// Replaces each site with one operator, and warns if there is none.
void use_flash_attention(Graph& graph);

}  // namespace tpusim
