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
#include "sim/workload/onnx/model.h"

namespace tpusim::onnx {

using Integers = std::vector<int64_t>;
using Ids = std::vector<TensorId>;

inline constexpr TensorId kAbsent = -1;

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
  bool has_mended_bias = false;

  /// Unlike the builder's, this tensor may have no elements; no operator can then read it.
  TensorId add(Tensor tensor, std::optional<Values> values = {});
  TensorId add(const StoredTensor& stored, bool is_initializer);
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
  /// If `source` is known, so is `result`: `locate` turns an index of it into one of `source`.
  TensorId copy_values(TensorId result, TensorId source,
                       const std::function<Integers(Integers)>& locate);

  bool is_named = false;
};

}  // namespace tpusim::onnx
