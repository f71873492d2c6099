// Writes a program's instructions into a graph. XLA spells out every broadcast and transpose, and
// its compiler then removes most. Here they only change how a Value reads its tensor, and become
// operators where an operator needs them.
#pragma once

#include <memory>
#include <set>
#include <tuple>

#include "sim/graph/builder.h"
#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

/// Axes of a Value, in the order in which a tensor has them.
using Order = std::vector<int>;

struct Stack;

/// An array of the program.
struct Value {
  TensorId tensor = -1;
  Shape shape;
  /// For each axis, the tensor's; -1 if it is broadcast or has size 1.
  std::vector<int> axes;
  /// May be wider than the tensor's, since a load widens.
  DataType type = DataType::Int32;
  /// Every element is this number.
  std::optional<double> known;
  /// The matmuls and convolutions on the longest way to it.
  int level = 0;
  /// Set while it is filled slice by slice, as a scan's results are. `tensor` then means nothing.
  std::shared_ptr<Stack> stack;
};

struct Stack {
  int axis = 0;
  std::map<int64_t, Value> slices;
};

/// A graph with what its scheduling needs.
struct Emitted {
  Graph graph;
  /// By tensor.
  std::vector<int> levels;
  /// Updates in place, which nothing reads.
  std::vector<TensorId> side_effects;
  /// What an iteration of a loop hands to the next, and so must finish.
  std::set<TensorId> carried;
  /// The same from a loop's last two iterations. If one is needed, its body computes the other too.
  std::vector<std::pair<TensorId, TensorId>> last_two;
};

Order in_turn(size_t rank);
Shape permuted(const Shape& shape, const Order& order);

class Emitter {
 public:
  /// The operators that follow get this name and level. `salt` tells apart those that the graph
  /// does not, such as two slices of one size.
  void begin(std::string name, int level, std::string salt = {}, int64_t passes = 1);

  /// An operator that repeats an earlier one is not added again, unless it runs on the arrays.
  TensorId emit(Opcode opcode, Attributes attributes, std::vector<TensorId> inputs,
                const Shape& shape, DataType type);
  /// Nothing that follows may reuse an earlier operator.
  void forget() { earlier_.clear(); }
  void carry(TensorId id) { emitted_.carried.insert(id); }
  void end_loop(TensorId before, TensorId last) { emitted_.last_two.emplace_back(before, last); }
  void keep(TensorId id) { emitted_.side_effects.push_back(id); }

  Value given(const std::string& name, const ArrayType& type, TensorKind kind);
  /// Its elements are all the same, and part of the instruction.
  Value uniform(const ArrayType& type, std::optional<double> known = {});
  /// The tensor has the array's axes in this order, but perhaps for leading ones of size 1.
  Value wrap(TensorId id, const ArrayType& type, const Order& order);

  /// The order that needs no transpose.
  Order order_of(const Value& value);
  /// With the axes in this order, and size 1 along those that are broadcast. With `may_be_short`,
  /// leading axes of size 1 may be missing.
  TensorId compact(const Value& value, const Order& order, bool may_be_short = false);
  /// The same, with every element.
  TensorId whole(const Value& value, const Order& order);
  /// No longer a stack.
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
