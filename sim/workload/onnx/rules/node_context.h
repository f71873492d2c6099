// The context in which a rule turns an ONNX node into operators.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "sim/graph/builder.h"
#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/workload/common/positions.h"
#include "sim/workload/onnx/file/model.h"

namespace tpusim::onnx {

using Integers = std::vector<int64_t>;
using Ids = std::vector<TensorId>;

inline constexpr TensorId kAbsent = -1;

/// Facts that the rules learn and that the graph cannot express.
struct Hints {
  /// Parameters whose values are stored in a node, such as Constant, rather than in an initializer.
  /// classify_weights() may find that they are masks or tables.
  std::set<TensorId> node_held;
  /// The results of a recurrent layer's matmuls on its inputs, and of its matmuls on its state.
  /// Each example has its own state, even where the state does not depend on any input.
  std::set<TensorId> recurrent_inputs;
  std::set<TensorId> recurrent_steps;
};

/// The graph being built. It has an operator for every node, even for nodes that `simplify` will
/// fold.
struct Draft {
  GraphBuilder builder;
  int64_t opset = 0;
  std::map<TensorId, Values> known;
  std::map<TensorId, IndexPattern> patterns;
  /// The masks that all Attention nodes share, by their queries, keys and window.
  std::map<Integers, TensorId> causal_masks;
  /// The members of each ONNX sequence, keyed by an empty tensor that stands for the sequence.
  std::map<TensorId, Ids> sequences;
  int64_t listed = 0;
  /// The names in use, each with the last numeric suffix that a duplicate of it was given.
  std::map<std::string, int> names;
  std::set<std::string> warnings;
  /// The tensors whose values are in the file.
  std::set<TensorId> stored;
  Hints hints;
  /// How many more elements of long vectors may be evaluated at import, and whether that budget has
  /// run out.
  int64_t long_values_left = 0;
  bool lacks_long_values = false;

  TensorId add(Tensor tensor, std::optional<Values> values = {});
  TensorId add(const StoredTensor& tensor, bool is_initializer);
  /// Whether the values of a tensor with this shape may be evaluated at import.
  bool may_know(const Shape& shape);
  std::string unique_name(const std::string& name);
};

/// Converts with saturation, since the end of a slice may be huge.
int64_t to_integer(double value);
/// The product of the sizes of the axes from `from` up to, but not including, `to`.
int64_t span_size(const Shape& shape, int64_t from, int64_t to);
/// Calls `visit` with each index of `shape`, in row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Integers&)>& visit);
/// The row-major offset of an element. As in a broadcast, `index` may have more axes than `shape`,
/// and an axis of size 1 repeats.
size_t offset_of(const Shape& shape, const Integers& index);

/// One node, as its rule sees it. Every accessor throws InputError if the input or attribute asked
/// for is absent or of the wrong kind.
struct NodeContext {
  Draft& draft;
  const Node& node;
  std::string layer;
  Ids inputs;
  /// The opcode in the rule's row of its table.
  Opcode opcode = Opcode::Copy;

  [[nodiscard]] bool has(size_t input) const;
  [[nodiscard]] bool wants(size_t output) const;
  [[nodiscard]] TensorId in(size_t input) const;
  /// The node's first `count` inputs, leaving out the optional inputs that are absent.
  [[nodiscard]] Ids given(size_t count = SIZE_MAX) const;
  [[nodiscard]] Shape shape(TensorId id) const { return draft.builder.shape(id); }
  [[nodiscard]] Shape in_shape(size_t input) const { return shape(in(input)); }
  [[nodiscard]] DataType type(TensorId id) const { return draft.builder.tensor(id).type; }
  /// The tensor's values, or null if they are not known at import.
  [[nodiscard]] const Values* known(TensorId id) const;
  /// How the tensor's elements follow from their indices, once it is broadcast to `rank` axes.
  [[nodiscard]] std::optional<IndexPattern> pattern(TensorId id, size_t rank) const;
  /// Records a pattern, if there is one, and marks the tensor if it is a causal mask.
  TensorId with_pattern(TensorId id, const std::optional<IndexPattern>& pattern);
  [[nodiscard]] const Values& values(size_t input) const;
  [[nodiscard]] double scalar(size_t input) const;

  [[nodiscard]] const Attribute* attribute(std::string_view name) const;
  [[nodiscard]] double real(std::string_view name, std::optional<double> fallback = {}) const;
  [[nodiscard]] int64_t integer(std::string_view name, std::optional<double> fallback = {}) const;
  [[nodiscard]] std::string text(std::string_view name, const std::string& fallback) const;
  /// A list that is an attribute in early opsets and an input in later ones. It is empty if the
  /// node has neither.
  [[nodiscard]] Integers list(std::string_view name, size_t input = SIZE_MAX) const;
  /// The attribute `axis`, resolved against the first input's shape.
  [[nodiscard]] int axis(std::optional<double> fallback) const;

  // The first operator of a node takes the layer's name, and later operators are named LAYER/STEP.
  std::string name(std::string_view step);
  std::string name(Opcode step) { return name(info(step).name); }
  TensorId constant(Shape shape, DataType type, std::optional<Values> values = {});
  TensorId map(Opcode what, Ids operands, std::optional<int64_t> axis = {});
  /// Applies the rule of the ONNX operator `type`, with this node's attributes overridden by
  /// `numbers`.
  Ids apply(std::string_view type, Ids operands, const std::map<std::string, double>& numbers = {});
  /// Multiplies by a scalar.
  TensorId scale(TensorId x);
  TensorId emit(Opcode what, Ids operands, const Shape& shape, std::vector<int> axes = {});
  // The shape operations below propagate known values, and add no operator if the tensor would not
  // change.
  TensorId reshape(TensorId x, const Shape& target);
  TensorId broadcast(TensorId x, const Shape& target);
  TensorId transpose(TensorId x, const Integers& order);
  TensorId concat(Ids parts, int64_t axis);
  /// Joins the parts along a new axis.
  TensorId stack(Ids parts, int64_t axis);
  Ids split(TensorId x, int axis, const Integers& sizes);

  /// A slice of `size` elements along an axis.
  TensorId part(TensorId x, int axis, int64_t size);
  TensorId retype(TensorId id, DataType type);
  /// fixed() marks a stored tensor as a constant, and learned() marks it as a parameter.
  TensorId fixed(TensorId id);
  TensorId learned(TensorId id);
  /// Transpose between [batch, ..., features] and [batch, features, ...].
  TensorId features_first(TensorId x);
  TensorId features_last(TensorId x);
  /// If the values of `source` are known, computes the values of `result` from them. `locate` maps
  /// an index of `result` to an index of `source`.
  TensorId copy_values(TensorId result, TensorId source,
                       const std::function<Integers(Integers)>& locate);

  bool is_named = false;
};

}  // namespace tpusim::onnx
