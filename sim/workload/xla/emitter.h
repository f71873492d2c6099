// Writes a program's instructions into a graph. XLA's text spells out every broadcast and
// transpose, and XLA's compiler then removes most of them. Here a broadcast or transpose only
// changes how a Value reads its tensor, and becomes an operator only where another operator needs
// the data rearranged.
#pragma once

#include <memory>
#include <set>
#include <tuple>

#include "sim/graph/builder.h"
#include "sim/workload/common/positions.h"
#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

/// The axes of a Value, listed in the order in which a tensor stores them.
using Order = std::vector<int>;

struct Stack;
struct GlobalArray;

/// An array of the XLA program, as a view of a tensor of the graph.
struct Value {
  TensorId tensor = -1;
  Shape shape;
  /// For each axis of the array, the tensor's axis; or -1 if the axis is broadcast or has size 1.
  std::vector<int> axes;
  /// The array's type may be wider than the tensor's, since a load widens elements.
  DataType type = DataType::Int32;
  /// If set, every element equals this number.
  std::optional<double> known;
  /// The number of matmuls and convolutions on the longest path to this array.
  int level = 0;
  /// Set while the array is being filled slice by slice, as a scan's results are. `tensor` is then
  /// not valid.
  std::shared_ptr<Stack> stack;
  /// Tells apart arrays that view one tensor but hold different elements, as before and after an
  /// update in place.
  size_t version = 0;
  /// Set outside `shard_map` in a program that XLA has not partitioned; see sharding.h.
  std::shared_ptr<GlobalArray> global;
};

struct Stack {
  int axis = 0;
  std::map<int64_t, Value> slices;
  /// The slices as one tensor, once an instruction has read the whole array. Later updates are
  /// written into that tensor.
  std::optional<Value> joined;
};

/// A graph, with the facts that are needed to schedule it.
struct Emitted {
  Graph graph;
  /// The level of each tensor; see Value::level.
  std::vector<int> levels;
  /// In-place updates, which must be kept although nothing reads them.
  std::vector<TensorId> side_effects;
  /// The tensors that an iteration of a loop passes to the next, and so must finish computing.
  std::set<TensorId> carried;
  /// Each carried tensor of a loop's last two iterations, as a pair. If the earlier tensor is
  /// needed, the last is computed too, since every iteration runs the same body.
  std::vector<std::pair<TensorId, TensorId>> last_two;
};

Order identity_order(size_t rank);
Shape permuted(const Shape& shape, const Order& order);

class Emitter {
 public:
  /// What the operators of one instruction have in common.
  struct Origin {
    std::string name;
    int level = 0;
    /// Distinguishes operators that look the same in the graph, such as two slices of one size.
    std::string salt;
    /// The versions of the instruction's operands, as text.
    std::string versions;
    int64_t passes = 1;
  };

  void begin(Origin origin) { origin_ = std::move(origin); }

  /// Adds an operator. If an identical operator was added earlier, its result is reused, unless it
  /// is a product or a collective.
  TensorId emit(Opcode opcode, Attributes attributes, std::vector<TensorId> inputs,
                const Shape& shape, DataType type);
  /// Like emit(), but never reuses a result.
  TensorId emit_new(Operator op, const Shape& shape, DataType type);
  /// Gives the operator that made `first` one more result.
  TensorId add_result(TensorId first, const ArrayType& type);
  /// Keeps later operators from reusing the result of any earlier one.
  void stop_reuse() { earlier_.clear(); }
  void carry(TensorId id) { emitted_.carried.insert(id); }
  void end_loop(TensorId before, TensorId last) { emitted_.last_two.emplace_back(before, last); }

  /// Lets updates be written into a tensor, which must be a donated argument or a copy.
  void allow_writes(TensorId id) { writable_.insert(id); }
  /// The tensor of which `id` is a reshape or a transpose, or `id` itself.
  [[nodiscard]] TensorId storage(TensorId id) const;
  [[nodiscard]] bool is_writable(TensorId id) const { return writable_.contains(storage(id)); }
  /// The version of the elements that the tensor holds now, which is 0 until its first update.
  [[nodiscard]] size_t version(TensorId id) const;
  /// Records that the operator that made `update` writes into the tensor.
  void overwrite(TensorId id, TensorId update);
  /// Copies an array into a new, writable tensor.
  Value copy(const Value& value, const Order& order);

  Value given(const std::string& name, const ArrayType& type, TensorKind kind);
  /// An array whose elements all have one value. The value is a scalar constant, which the reading
  /// instruction takes as an immediate.
  Value uniform(const ArrayType& type, std::optional<double> known = {});
  /// Views a tensor as an array. The tensor has the array's axes in `order`, except that leading
  /// axes of size 1 may be missing.
  Value wrap(TensorId id, const ArrayType& type, const Order& order);

  /// The order of the value's axes that needs no transpose.
  Order order_of(const Value& value);
  /// Returns a tensor with the value's axes in `order`, and with size 1 along its broadcast axes.
  /// With `may_be_short`, leading axes of size 1 may be missing.
  TensorId compact(const Value& value, const Order& order, bool may_be_short = false);
  /// Like compact(), but broadcast axes are expanded to their full size.
  TensorId whole(const Value& value, const Order& order);
  /// Like whole(), in the order that needs no transpose.
  TensorId as_stored(const Value& value) { return whole(value, order_of(value)); }
  /// Converts the value's tensor to the value's own type, if the tensor is narrower.
  Value widened(const Value& value);
  /// If the value is a stack, joins its slices into one tensor.
  Value plain(const Value& value);
  Value concatenate(const std::vector<Value>& parts, int axis, const ArrayType& type);
  Value reshape(const Value& value, const Shape& shape);

  /// How the value's elements follow from their indices, if that is known.
  [[nodiscard]] std::optional<IndexPattern> pattern(const Value& value) const;
  /// Records the pattern of the value's tensor, and marks the tensor if it is a causal mask.
  void set_pattern(const Value& value, const IndexPattern& pattern);

  Tensor& tensor(TensorId id) { return builder_.tensor(id); }
  /// The number of elements in the value's tensor, which is less than the value's if it is
  /// broadcast.
  int64_t stored_elements(const Value& value) { return element_count(tensor(value.tensor).shape); }
  [[nodiscard]] TensorId tensor_count() const { return builder_.tensor_count(); }
  void warn(const std::string& warning);
  Emitted finish();

 private:
  struct Earlier {
    Attributes attributes;
    TensorId result;
  };

  TensorId move(Opcode opcode, TensorId id, const Shape& shape, Order axes = {});
  TensorId emit_as(const std::string& salt, Operator op, const Shape& shape, DataType type);

  GraphBuilder builder_;
  Emitted emitted_;
  Origin origin_;
  std::set<TensorId> writable_;
  std::map<TensorId, TensorId> storage_;
  std::map<TensorId, size_t> versions_;
  /// The results after the first of each operator that has several, by the first.
  std::map<TensorId, std::vector<TensorId>> more_results_;
  std::map<std::tuple<std::vector<TensorId>, Opcode, std::string>, std::vector<Earlier>> earlier_;
  std::map<std::pair<DataType, double>, TensorId> scalars_;
  /// The steps are along the tensor's axes.
  std::map<TensorId, IndexPattern> patterns_;
  std::vector<std::string> warnings_;
};

}  // namespace tpusim::xla
