// Follows an axis through a graph. In y = tanh(x W1) W2, with x [48, 200], W1 [200, 300] and
// W2 [300, 10], there are four classes of axes, of sizes 48, 200, 300 and 10. Only the class of
// size 48 passes through both products, so it is the batch.
#pragma once

#include <vector>

#include "sim/graph/graph.h"

namespace tpusim::xla {

/// A set of axes, of any tensors, that run over the same things.
using AxisClass = size_t;

class AxisClasses {
 public:
  /// Joins the axes that each operator lines up. Only tensors that depend on a tensor in `sources`
  /// take part: unrelated operators may share any other tensor, such as an array of zeros.
  AxisClasses(const Graph& graph, const std::vector<TensorId>& sources);

  [[nodiscard]] AxisClass of(TensorId id, size_t axis) const { return parents_[first_[id] + axis]; }
  /// The classes of the tensor's axes that are longer than 1, sorted and without repeats.
  [[nodiscard]] std::vector<AxisClass> of(TensorId id) const;
  /// The classes over which a matmul or a convolution sums.
  [[nodiscard]] std::vector<AxisClass> summed_by(const Operator& op) const;

 private:
  AxisClass root(AxisClass axis);
  void join(TensorId a, size_t a_axis, TensorId b, size_t b_axis);
  void join_operator(const Operator& op, bool reads_source);
  void join_input(const Operator& op, TensorId input);
  void join_matmul(const Operator& op);
  void join_convolution(const Operator& op);
  void join_reshape(TensorId from, TensorId to, bool joins_parts);
  void join_gather(const Operator& op);

  const Graph& graph_;
  std::vector<bool> takes_part_;
  /// The index in `parents_` of each tensor's first axis.
  std::vector<size_t> first_;
  /// A disjoint-set forest. After construction, each entry is its own class's root.
  std::vector<AxisClass> parents_;
};

}  // namespace tpusim::xla
