#include "sim/workload/xla/emitter.h"

#include <algorithm>
#include <numeric>

#include "sim/support/error.h"

namespace tpusim::xla {
namespace {

Shape without_unit_axes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

Order identity_order(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape permuted(const Shape& shape, const Order& order) {
  require(shape.size() == order.size(), "{} needs {} axes", format_shape(shape), order.size());
  Shape out;
  for (const int axis : order) {
    out.push_back(shape[axis]);
  }
  return out;
}

TensorId Emitter::emit_new(Operator op, const Shape& shape, DataType type) {
  const bool is_product = op.runs_on_arrays() || op.kind() == OpKind::Attention;
  op.name = op.name.empty() ? origin_.name : op.name;
  op.passes = is_product ? origin_.passes : 1;
  const TensorId id = builder_.add(std::move(op), shape);
  require(element_count(tensor(id).shape) == element_count(shape),
          "its operands give {}, but its type says {}", format_shape(tensor(id).shape),
          format_shape(shape));
  // The arrays' sums have 32 bits. A wider result is widened as it is read.
  const bool is_narrowed = is_product && element_bits(type) > 32;
  tensor(id).type = is_narrowed ? (is_floating(type) ? DataType::Float32 : DataType::Int32) : type;
  origin_.level += is_product ? 1 : 0;
  emitted_.levels.resize(id + 1);
  emitted_.levels[id] = origin_.level;
  return id;
}

TensorId Emitter::emit_as(const std::string& salt, Operator op, const Shape& shape, DataType type) {
  if (op.runs_on_arrays() || op.kind() == OpKind::Collective) {
    return emit_new(std::move(op), shape, type);
  }
  std::vector<Earlier>& alike = earlier_[{op.inputs, op.opcode, salt + origin_.versions}];
  for (const auto& [attributes, id] : alike) {
    if (attributes == op.attributes && tensor(id).shape == shape && tensor(id).type == type) {
      return id;
    }
  }
  const Attributes attributes = op.attributes;
  const TensorId id = emit_new(std::move(op), shape, type);
  alike.push_back({attributes, id});
  return id;
}

TensorId Emitter::emit(Opcode opcode, Attributes attributes, std::vector<TensorId> inputs,
                       const Shape& shape, DataType type) {
  return emit_as(origin_.salt, {"", opcode, std::move(attributes), std::move(inputs)}, shape, type);
}

TensorId Emitter::add_result(TensorId first, const ArrayType& type) {
  std::vector<TensorId>& more = more_results_[first];
  const TensorId id = builder_.add_tensor(
      {fmt::format("{}/{}", origin_.name, more.size() + 1), type.shape, type.element});
  emitted_.levels.resize(id + 1);
  emitted_.levels[id] = origin_.level;
  return more.emplace_back(id);
}

TensorId Emitter::move(Opcode opcode, TensorId id, const Shape& shape, Order axes) {
  const TensorId moved = emit_as("",
                                 {fmt::format("{}/{}", origin_.name, info(opcode).name),
                                  opcode,
                                  MovementAttrs{std::move(axes)},
                                  {id}},
                                 shape, tensor(id).type);
  if (opcode != Opcode::Broadcast) {
    storage_[moved] = storage(id);
  }
  return moved;
}

TensorId Emitter::storage(TensorId id) const {
  const auto found = storage_.find(id);
  return found == storage_.end() ? id : found->second;
}

size_t Emitter::version(TensorId id) const {
  const auto found = versions_.find(storage(id));
  return found == versions_.end() ? 0 : found->second;
}

void Emitter::overwrite(TensorId id, TensorId update) {
  emitted_.side_effects.push_back(update);
  ++versions_[storage(id)];
}

Value Emitter::copy(const Value& value, const Order& order) {
  const TensorId source = whole(value, order);
  const TensorId id = emit_new({origin_.name + "/copy", Opcode::Copy, MovementAttrs{}, {source}},
                               permuted(value.shape, order), tensor(source).type);
  allow_writes(id);
  return wrap(id, {value.shape, value.type}, order);
}

Value Emitter::widened(const Value& value) {
  Value wide = value;
  if (tensor(value.tensor).type != value.type) {
    wide.tensor = emit_as(
        "", {origin_.name + "/convert", Opcode::Convert, ElementwiseAttrs{}, {value.tensor}},
        Shape(tensor(value.tensor).shape), value.type);
    wide.version = 0;
  }
  return wide;
}

Value Emitter::given(const std::string& name, const ArrayType& type, TensorKind kind) {
  if (element_count(type.shape) == 0) {
    return uniform(type);
  }
  return wrap(builder_.add_tensor({.name = name,
                                   .shape = type.shape,
                                   .type = type.element,
                                   .kind = kind,
                                   .layout = type.layout}),
              type, identity_order(type.shape.size()));
}

Value Emitter::uniform(const ArrayType& type, std::optional<double> known) {
  const auto found = known ? scalars_.find({type.element, *known}) : scalars_.end();
  const TensorId id =
      found != scalars_.end() ? found->second : builder_.constant("scalar", {}, type.element);
  if (known) {
    scalars_[{type.element, *known}] = id;
  }
  return {id,           type.shape, std::vector<int>(type.shape.size(), -1),
          type.element, known,      origin_.level};
}

Value Emitter::wrap(TensorId id, const ArrayType& type, const Order& order) {
  Value value{id,           type.shape, std::vector<int>(type.shape.size(), -1),
              type.element, {},         origin_.level};
  value.version = version(id);
  const Shape& own = tensor(id).shape;
  for (int axis = 0; axis < std::ssize(own); ++axis) {
    if (own[axis] > 1) {
      const int64_t place = axis + std::ssize(order) - std::ssize(own);
      require(
          place >= 0 && order.size() == type.shape.size() && type.shape[order[place]] == own[axis],
          "its operands give {}, but its type says {}", format_shape(own),
          format_shape(type.shape));
      value.axes[order[place]] = axis;
    }
  }
  return value;
}

Order Emitter::order_of(const Value& value) {
  const Shape& own = tensor(value.tensor).shape;
  Order stored;
  Order others;
  for (const int axis : identity_order(value.shape.size())) {
    (value.axes[axis] >= 0 ? stored : others).push_back(axis);
  }
  std::ranges::sort(stored, {}, [&](int axis) { return value.axes[axis]; });
  // Broadcast axes and axes of size 1 take the positions of the tensor's axes of size 1 if the
  // ranks match, and otherwise keep their own positions.
  Order order(value.shape.size());
  for (size_t place = order.size(); place-- > 0;) {
    Order& from =
        (own.size() == order.size() ? own[place] > 1 : value.axes[place] >= 0) ? stored : others;
    order[place] = from.back();
    from.pop_back();
  }
  return order;
}

TensorId Emitter::compact(const Value& value, const Order& order, bool may_be_short) {
  TensorId id = value.tensor;
  const Shape own = tensor(id).shape;
  Shape wanted = permuted(value.shape, order);
  Order stored;
  for (size_t place = 0; place < order.size(); ++place) {
    if (const int axis = value.axes[order[place]]; axis >= 0) {
      stored.push_back(axis);
    } else {
      wanted[place] = 1;
    }
  }
  const bool has_rank = own.size() == order.size();
  if (!std::ranges::is_sorted(stored) || (has_rank && own != wanted)) {
    Order units = identity_order(own.size());
    std::erase_if(units, [&](int axis) { return own[axis] > 1; });
    Order permutation;
    auto next_stored = stored.begin();
    auto next_unit = units.begin();
    for (const int64_t size : has_rank ? wanted : own) {
      permutation.push_back(size > 1 ? *next_stored++ : *next_unit++);
    }
    id = move(Opcode::Transpose, id, permuted(own, permutation), permutation);
  }
  const Shape& now = tensor(id).shape;
  const bool will_do = now == wanted || (may_be_short && now.size() < wanted.size() &&
                                         std::equal(now.rbegin(), now.rend(), wanted.rbegin()));
  return will_do ? id : move(Opcode::Reshape, id, wanted);
}

TensorId Emitter::whole(const Value& value, const Order& order) {
  const Shape shape = permuted(value.shape, order);
  const bool is_broadcast = element_count(tensor(value.tensor).shape) != element_count(shape);
  const TensorId id = compact(value, order, is_broadcast);
  return is_broadcast ? move(Opcode::Broadcast, id, shape) : id;
}

Value Emitter::plain(const Value& value) {
  if (!value.stack) {
    return value;
  }
  Stack& stack = *value.stack;
  if (!stack.joined) {
    std::vector<Value> slices;
    for (const auto& [index, slice] : stack.slices) {
      slices.push_back(slice);
    }
    slices.resize(value.shape[stack.axis], slices.back());
    stack.joined = concatenate(slices, stack.axis, {value.shape, value.type});
  }
  Value joined = *stack.joined;
  joined.type = value.type;
  return joined;
}

Value Emitter::concatenate(const std::vector<Value>& parts, int axis, const ArrayType& type) {
  const Value& largest = *std::ranges::max_element(
      parts, {}, [&](const Value& part) { return element_count(tensor(part.tensor).shape); });
  const Order order = order_of(largest);
  std::vector<TensorId> inputs;
  DataType stored = tensor(largest.tensor).type;
  for (const Value& part : parts) {
    if (element_count(part.shape) > 0) {
      inputs.push_back(whole(part, order));
      stored = tensor(part.tensor).type == stored ? stored : type.element;
    }
  }
  const auto place = static_cast<int>(std::ranges::find(order, axis) - order.begin());
  return wrap(inputs.size() == 1 ? inputs[0]
                                 : emit_as("", {"", Opcode::Concat, MovementAttrs{{place}}, inputs},
                                           permuted(type.shape, order), stored),
              type, order);
}

Value Emitter::reshape(const Value& value, const Shape& shape) {
  require(element_count(shape) == element_count(value.shape), "cannot reshape {} to {}",
          format_shape(value.shape), format_shape(shape));
  Value out = value;
  out.shape = shape;
  out.axes.assign(shape.size(), -1);
  if (without_unit_axes(shape) == without_unit_axes(value.shape)) {
    for (size_t from = 0, to = 0; from < value.shape.size(); ++from) {
      if (value.shape[from] != 1) {
        for (; shape[to] == 1; ++to) {
        }
        out.axes[to++] = value.axes[from];
      }
    }
    return out;
  }
  if (element_count(tensor(value.tensor).shape) == 1) {
    return out;
  }
  return wrap(move(Opcode::Reshape, whole(value, identity_order(value.shape.size())), shape),
              {shape, value.type}, identity_order(shape.size()));
}

std::optional<IndexPattern> Emitter::pattern(const Value& value) const {
  const auto found = patterns_.find(value.tensor);
  if (!value.known && (found == patterns_.end() || value.version != 0)) {
    return std::nullopt;
  }
  IndexPattern own = value.known ? IndexPattern{.offset = *value.known} : found->second;
  own.steps.clear();
  for (const int axis : value.axes) {
    own.steps.push_back(value.known || axis < 0 ? 0 : found->second.steps[axis]);
  }
  return own;
}

void Emitter::set_pattern(const Value& value, const IndexPattern& pattern) {
  IndexPattern& stored = patterns_[value.tensor] = pattern;
  stored.steps.assign(tensor(value.tensor).shape.size(), 0);
  for (size_t axis = 0; axis < value.axes.size(); ++axis) {
    if (value.axes[axis] >= 0) {
      stored.steps[value.axes[axis]] = pattern.steps[axis];
    }
  }
  tensor(value.tensor).mask = mask_of(pattern, value.shape);
}

void Emitter::warn(const std::string& warning) {
  if (std::ranges::count(warnings_, warning) == 0) {
    warnings_.push_back(warning);
  }
}

Emitted Emitter::finish() {
  require(builder_.has_operators(),
          "there is nothing to run; every result is a constant or an argument");
  emitted_.graph = builder_.finish();
  emitted_.graph.warnings = warnings_;
  for (Operator& op : emitted_.graph.operators) {
    if (const auto more = more_results_.find(op.result()); more != more_results_.end()) {
      op.results.insert(op.results.end(), more->second.begin(), more->second.end());
    }
  }
  emitted_.levels.resize(emitted_.graph.tensors.size());
  return std::move(emitted_);
}

}  // namespace tpusim::xla
