// Writes the gradient of a recognised function as the compiler does for a step of its own.
#pragma once

#include "sim/graph/recognition/gradient_site.h"
#include "sim/graph/recognition/rewrite.h"

namespace tpusim {

class GradientWriter {
 public:
  GradientWriter(const Graph& graph, Rewrite& rewrite) : graph_(graph), rewrite_(rewrite) {}

  /// Replaces the site with the gradient of `whole`, the operator that replaces the cone.
  void replace_gradient(const Operator& whole, const Cone& cone, const GradientSite& site);

  /// Adds the two sums of a batch norm, or of its gradient, for each feature.
  TensorId add_sums(Operator op, Opcode opcode, std::vector<TensorId> inputs, const Cone& cone);

  /// Makes operator `index` give one of the two sums.
  void take_sum(size_t index, TensorId sums);

 private:
  [[nodiscard]] int64_t elements(TensorId id) const {
    return element_count(graph_.tensor(id).shape);
  }

  const Graph& graph_;
  Rewrite& rewrite_;
};

/// The gradient of y = sigmoid(x) reads no inner tensor. It is written as g * (y * (1 - y)).
void recognise_sigmoid_gradients(Graph& graph);

}  // namespace tpusim
