// What a rule sees of the node that it turns into operators.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "sim/graph/builder.h"
#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/workload/onnx/file/model.h"

namespace tpusim::onnx {

using Integers = std::vector<int64_t>;
using Ids = std::vector<TensorId>;

inline constexpr TensorId kAbsent = -1;

/// What the rules know and the graph cannot say.
struct Hints {
  /// Parameters that a node holds, which may turn out to be masks or tables.
  std::set<TensorId> doubtful;
  /// A recurrent layer's product with its inputs, and then those with its state. Each example has a
  /// state of its own, even where no input leads to it.
  std::set<TensorId> recurrent_inputs;
  std::set<TensorId> recurrent_steps;
};

/// The graph so far. It has an operator for every node, even those that `simplify` will fold.
struct Draft {
  GraphBuilder builder;
  int64_t opset = 0;
  std::map<TensorId, Values> known;
  /// Each stands behind a tensor without elements.
  std::map<TensorId, Ids> sequences;
  int64_t listed = 0;
  /// With the last number that a copy of each was given.
  std::map<std::string, int> names;
  std::set<std::string> warnings;
  /// Those whose values are in the file.
  std::set<TensorId> stored;
  Hints hints;
  /// How many more elements of long vectors may be known by value, and whether more were wanted.
  int64_t long_values_left = 0;
  bool lacks_long_values = false;

  TensorId add(Tensor tensor, std::optional<Values> values = {});
  TensorId add(const StoredTensor& tensor, bool is_initializer);
  /// Whether to work out the values of a tensor with this shape.
  bool may_know(const Shape& shape);
  std::string unique_name(const std::string& name);
};

/// Saturates, as the end of a slice needs.
int64_t to_integer(double value);
/// The elements in axes `from` up to `to`.
int64_t span_size(const Shape& shape, int64_t from, int64_t to);
/// Calls `visit` with each index of `shape`, in row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Integers&)>& visit);
/// The place of an element. As in a broadcast, `index` may be longer, and an axis of size 1
/// repeats.
size_t offset_of(const Shape& shape, const Integers& index);

/// Every accessor throws InputError if what it is asked for is absent or of the wrong kind.
struct NodeContext {
  Draft& draft;
  const Node& node;
  std::string layer;
  Ids inputs;
  /// From the rule's row.
  Opcode opcode = Opcode::Copy;

  [[nodiscard]] bool has(size_t input) const;
  [[nodiscard]] bool wants(size_t output) const;
  [[nodiscard]] TensorId in(size_t input) const;
  /// The inputs that are given, of the first `count`.
  [[nodiscard]] Ids given(size_t count = SIZE_MAX) const;
  [[nodiscard]] Shape shape(TensorId id) const { return draft.builder.shape(id); }
  [[nodiscard]] Shape in_shape(size_t input) const { return shape(in(input)); }
  [[nodiscard]] DataType type(TensorId id) const { return draft.builder.tensor(id).type; }
  /// Null unless the tensor is known by value.
  [[nodiscard]] const Values* known(TensorId id) const;
  [[nodiscard]] const Values& values(size_t input) const;
  [[nodiscard]] double scalar(size_t input) const;

  [[nodiscard]] const Attribute* attribute(std::string_view name) const;
  [[nodiscard]] double real(std::string_view name, std::optional<double> fallback = {}) const;
  [[nodiscard]] int64_t integer(std::string_view name, std::optional<double> fallback = {}) const;
  [[nodiscard]] std::string text(std::string_view name, const std::string& fallback) const;
  /// A list that is an attribute in early opsets and an input in later ones; empty if neither.
  [[nodiscard]] Integers list(std::string_view name, size_t input = SIZE_MAX) const;
  /// The attribute `axis`, of the first input.
  [[nodiscard]] int axis(std::optional<double> fallback) const;

  // The first operator of a node takes the layer's name, and later ones LAYER/STEP.
  std::string name(std::string_view step);
  std::string name(Opcode step) { return name(info(step).name); }
  TensorId constant(Shape shape, DataType type, std::optional<Values> values = {});
  TensorId map(Opcode what, Ids operands, std::optional<int64_t> axis = {});
  /// The rule of another operator, with this node's attributes and then these.
  Ids apply(std::string_view type, Ids operands, const std::map<std::string, double>& numbers = {});
  /// Multiplies by a scalar.
  TensorId scale(TensorId x);
  TensorId emit(Opcode what, Ids operands, const Shape& shape, std::vector<int> axes = {});
  // These keep known values, and add nothing where nothing changes.
  TensorId reshape(TensorId x, const Shape& target);
  TensorId broadcast(TensorId x, const Shape& target);
  TensorId transpose(TensorId x, const Integers& order);
  TensorId concat(Ids parts, int64_t axis);
  /// Joins the parts along a new axis.
  TensorId stack(Ids parts, int64_t axis);
  Ids split(TensorId x, int axis, const Integers& sizes);

  /// `size` places along an axis.
  TensorId part(TensorId x, int axis, int64_t size);
  TensorId retype(TensorId id, DataType type);
  /// Says that a stored tensor is not learned, or is.
  TensorId fixed(TensorId id);
  TensorId learned(TensorId id);
  /// Between [batch, ..., features] and [batch, features, ...].
  TensorId features_first(TensorId x);
  TensorId features_last(TensorId x);
  /// If `source` is known, so is `result`: `locate` turns an index of it into one of `source`.
  TensorId copy_values(TensorId result, TensorId source,
                       const std::function<Integers(Integers)>& locate);

  bool is_named = false;
};

}  // namespace tpusim::onnx
