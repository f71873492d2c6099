// Writes a program's instructions into a graph. XLA's text spells out every broadcast and
// transpose, and XLA's compiler then removes most of them. Here a broadcast or transpose only
// changes how a Value reads its tensor, and becomes an operator only where another operator needs
// the data rearranged.
#pragma once

#include <memory>
#include <set>
#include <tuple>

#include "sim/graph/builder.h"
#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

/// The axes of a Value, listed in the order in which a tensor stores them.
using Order = std::vector<int>;

struct Stack;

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
};

struct Stack {
  int axis = 0;
  std::map<int64_t, Value> slices;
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
  /// Sets the name and level of the operators that follow. `salt` distinguishes operators that look
  /// the same in the graph, such as two slices of the same size.
  void begin(std::string name, int level, std::string salt = {}, int64_t passes = 1);

  /// Adds an operator. If an identical operator was added earlier, its result is reused, unless it
  /// is a matmul or a convolution.
  TensorId emit(Opcode opcode, Attributes attributes, std::vector<TensorId> inputs,
                const Shape& shape, DataType type);
  /// Keeps later operators from reusing the result of any earlier one.
  void stop_reuse() { earlier_.clear(); }
  void carry(TensorId id) { emitted_.carried.insert(id); }
  void end_loop(TensorId before, TensorId last) { emitted_.last_two.emplace_back(before, last); }
  void keep(TensorId id) { emitted_.side_effects.push_back(id); }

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
  /// If the value is a stack, joins its slices into one tensor.
  Value plain(const Value& value);
  Value concatenate(const std::vector<Value>& parts, int axis, const ArrayType& type);
  Value reshape(const Value& value, const Shape& shape);

  Tensor& tensor(TensorId id) { return builder_.tensor(id); }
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
  std::string name_;
  std::string salt_;
  int64_t passes_ = 1;
  int level_ = 0;
  std::map<std::tuple<std::vector<TensorId>, Opcode, std::string>, std::vector<Earlier>> earlier_;
  std::map<std::pair<DataType, double>, TensorId> scalars_;
  std::vector<std::string> warnings_;
};

}  // namespace tpusim::xla
