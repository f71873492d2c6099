// How a program uses each of its sources: the evidence from which their roles are inferred.
//
// A source is an argument or a constant array. A layer is a matmul or a convolution both of whose
// operands depend on floating-point or quantized sources. A product with a computed matrix, as in
// resizing an image, is not a layer.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "sim/workload/xla/axis_classes.h"

namespace tpusim::xla {

struct SourceUse {
  /// The source is an operand of a layer, after at most rearranging and scaling.
  bool is_operand = false;
  /// The source is an operand of a layer other than a batched matmul, which reads a matrix for each
  /// example.
  bool is_shared_operand = false;
  bool is_filter = false;
  /// The source is the table of a look-up, or the integers that index a table.
  bool is_table = false;
  bool is_index = false;
  /// The source leads to a first layer: one that reads no earlier layer's activations.
  bool enters_first_layer = false;
  /// The source leads to the left operand of the first layer that reads it.
  bool is_on_left = false;
  /// If the source leads to a first layer: the source that is that layer's other operand, or -1.
  TensorId partner = -1;
};

class Usage {
 public:
  Usage(const Graph& graph, const std::vector<TensorId>& sources,
        const std::vector<TensorId>& results);

  [[nodiscard]] const std::map<TensorId, SourceUse>& sources() const { return uses_; }
  [[nodiscard]] const SourceUse& of(TensorId source) const { return uses_.at(source); }
  [[nodiscard]] const AxisClasses& axes() const { return axes_; }
  [[nodiscard]] int64_t layers() const { return layers_; }
  /// The source of which the tensor is a rearranged or scaled form, or -1.
  [[nodiscard]] TensorId origin(TensorId id) const { return origins_[id]; }

  /// Whether the axis runs over features: the first layer to read some source sums over it.
  [[nodiscard]] bool is_feature(AxisClass axis) const { return features_.contains(axis); }
  /// Whether the tensor is at least a matrix, and all its axes run over features.
  [[nodiscard]] bool has_only_features(TensorId id) const;
  /// The fraction of all layers that the axis passes through; 0 for features.
  [[nodiscard]] double share(AxisClass axis) const;
  /// Whether a result has the source's axes, and so does a layer that sums over something other
  /// than features. Such a layer computes the source's gradient.
  [[nodiscard]] bool has_gradient(TensorId source) const {
    return gradients_.contains(axes_.of(source));
  }
  /// Whether the program computes gradients, but returns nothing of the source's shape.
  [[nodiscard]] bool is_left_untrained(TensorId source) const {
    return !gradients_.empty() && !result_shapes_.contains(graph_.tensor(source).shape);
  }
  /// Whether the operator is a layer that sums over something other than features.
  [[nodiscard]] bool sums_examples(const Operator& op) const;

 private:
  void follow(const Operator& op);
  void read_lookup(const Operator& op);
  void read_layer(const Operator& op);
  std::vector<TensorId> new_sources(TensorId operand);
  [[nodiscard]] bool is_layer(const Operator& op) const;

  const Graph& graph_;
  Users users_;
  AxisClasses axes_;
  std::map<TensorId, SourceUse> uses_;
  std::vector<TensorId> origins_;
  /// For each tensor: whether it depends on a source that can be a layer's operand, whether it
  /// depends on a layer, and whether new_sources() has visited it.
  std::vector<bool> has_data_;
  std::vector<bool> follows_layer_;
  std::vector<bool> is_visited_;
  /// For a source whose first layer's other operand depends on a layer, that operand.
  std::map<TensorId, TensorId> meets_product_;
  bool has_scalar_lookup_ = false;
  int64_t layers_ = 0;
  std::map<AxisClass, int64_t> layers_with_;
  std::set<AxisClass> features_;
  std::set<std::vector<AxisClass>> gradients_;
  std::set<Shape> result_shapes_;
};

}  // namespace tpusim::xla
