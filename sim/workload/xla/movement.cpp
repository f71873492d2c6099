// Instructions that make, rearrange, cut or index arrays.
#include <algorithm>
#include <array>

#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

/// The most slices that a Stack may have. A longer array is updated in place.
constexpr int64_t kMaxStackSlices = 1 << 16;

Values constant(Call& call) {
  const bool is_uniform = call.op.literal || element_count(call.type().shape) == 1;
  Value value = is_uniform ? call.out.uniform(call.type(), call.op.literal)
                           : call.out.given("constant", call.type(), TensorKind::Constant);
  value.level = 0;
  return {value};
}

Value spread(const Value& value, const Shape& shape, const Order& places) {
  require(places.size() == value.shape.size(), "it must place each of its operand's {} axes",
          value.shape.size());
  Value out = value;
  out.shape = shape;
  out.axes.assign(shape.size(), -1);
  for (size_t axis = 0; axis < places.size(); ++axis) {
    require(value.shape[axis] == 1 || value.shape[axis] == shape[places[axis]],
            "cannot broadcast {} to {}", format_shape(value.shape), format_shape(shape));
    out.axes[places[axis]] = value.axes[axis];
  }
  return out;
}

Values iota(Call& call) {
  const ArrayType& type = call.type();
  const int axis = call.axis(type.shape);
  return {spread(call.out.given("iota", {{type.shape[axis]}, type.element}, TensorKind::Constant),
                 type.shape, {axis})};
}

Values broadcast(Call& call) {
  const Shape& shape = call.type().shape;
  Order places = call.axes(Key::Dimensions, shape);
  // StableHLO's plain `broadcast` adds leading axes.
  if (!call.op.numbers.contains(Key::Dimensions) && call.operand(0).shape.size() <= shape.size()) {
    places = identity_order(shape.size());
    places.erase(places.begin(), places.end() - std::ssize(call.operand(0).shape));
  }
  return {spread(call.operand(0), shape, places)};
}

Value transposed(const Value& value, const Order& order) {
  Value out = value;
  out.shape = permuted(value.shape, order);
  std::ranges::transform(order, out.axes.begin(), [&](int axis) { return value.axes[axis]; });
  return out;
}

Values transpose(Call& call) {
  return {transposed(call.operand(0), call.axes(Key::Dimensions, call.operand(0).shape))};
}

Values reshape(Call& call) { return {call.out.reshape(call.operand(0), call.type().shape)}; }

/// Reinterprets the same bytes with another shape and layout.
Values bitcast(Call& call) {
  const auto major_to_minor = [](const ArrayType& type) {
    return type.order.empty() ? identity_order(type.shape.size()) : type.order;
  };
  const Value& value = call.operand(0);
  const Order order = major_to_minor(call.type());
  const Value stored =
      transposed(value, major_to_minor(call.lowering.module.types[call.op.operands[0]]));
  return {spread(call.out.reshape(stored, permuted(call.type().shape, order)), call.type().shape,
                 order)};
}

/// Emits an operator that keeps every axis, but may change its size.
Value resized(Emitter& out, Opcode opcode, const Value& value, const ArrayType& type) {
  const Order order = out.order_of(value);
  const Shape shape = permuted(type.shape, order);
  if (element_count(out.tensor(value.tensor).shape) == 1 && opcode != Opcode::Pad) {
    return spread({value.tensor, {}, {}, value.type, value.known, value.level}, type.shape, {});
  }
  return out.wrap(out.emit(opcode, MovementAttrs{}, {out.whole(value, order)}, shape,
                           out.tensor(value.tensor).type),
                  type, order);
}

template <Opcode Kind>
Values cut_or_pad(Call& call) {
  const Value& value = call.operand(0);
  if (element_count(value.shape) == 0) {
    return {call.out.uniform(call.type())};
  }
  return {value.shape == call.type().shape ? value : resized(call.out, Kind, value, call.type())};
}

/// A reversal costs nothing: XLA folds a filter's reversal into the convolution, and any other
/// reversal into the addressing of the operator that reads it.
Values reverse(Call& call) { return {call.operand(0)}; }

Values concatenate(Call& call) {
  return {call.out.concatenate(call.operands, call.axis(call.operand(0).shape), call.type())};
}

TensorId as_stored(Emitter& out, const Value& value) {
  return out.whole(value, out.order_of(value));
}

Value windows_of(Call& call, Opcode opcode, TensorId from, const Value& indices,
                 const ArrayType& type) {
  Emitter& out = call.out;
  const TensorId id = out.emit(
      opcode, axis_attributes(opcode, {0}), {from, indices.tensor}, type.shape,
      element_bits(out.tensor(from).type) < element_bits(type.element) ? out.tensor(from).type
                                                                       : type.element);
  return out.wrap(id, type, identity_order(type.shape.size()));
}

Values gather(Call& call) {
  return {windows_of(call, Opcode::GatherWindows, as_stored(call.out, call.operand(0)),
                     call.operand(1), call.type())};
}

Values bitcast_convert(Call& call) {
  const Value& value = call.operand(0);
  if (value.shape == call.type().shape) {
    return {elementwise(call.out, Opcode::Convert, {value}, call.type().element)};
  }
  return {windows_of(call, Opcode::GatherWindows, as_stored(call.out, value), call.out.uniform({}),
                     call.type())};
}

/// The axis and the index, if `part` is one whole slice of the array at a known index.
std::optional<std::pair<int, int64_t>> find_slice(const Call& call, const Shape& part,
                                                  size_t first_index) {
  const Shape& whole = call.operand(0).shape;
  const auto axis = static_cast<size_t>(std::ranges::mismatch(whole, part).in1 - whole.begin());
  if (axis == whole.size() || part.size() != whole.size() || part[axis] != 1 ||
      whole[axis] > kMaxStackSlices || whole[axis] < 1 ||
      !std::ranges::equal(std::span(whole).subspan(axis + 1), std::span(part).subspan(axis + 1))) {
    return std::nullopt;
  }
  const std::optional<double> index = call.operand(first_index + axis).known;
  return index ? std::optional(std::pair(
                     static_cast<int>(axis),
                     static_cast<int64_t>(std::clamp(*index, 0.0, real(whole[axis] - 1)))))
               : std::nullopt;
}

/// The index operand that was computed last.
const Value& latest_index(Call& call, size_t first) {
  const auto indices = std::span(call.operands).subspan(std::min(first, call.operands.size() - 1));
  return *std::ranges::max_element(indices, {}, [&](const Value& index) {
    return std::pair(call.out.tensor(index.tensor).kind == TensorKind::Activation, index.tensor);
  });
}

Values dynamic_slice(Call& call) {
  const Value& array = call.operand(0);
  if (const auto slice = find_slice(call, call.type().shape, 1);
      slice && array.stack && array.stack->axis == slice->first &&
      array.stack->slices.contains(slice->second)) {
    return {array.stack->slices.at(slice->second)};
  }
  call.operands[0] = call.out.plain(array);
  const Value& index = latest_index(call, 1);
  if (call.out.tensor(index.tensor).kind != TensorKind::Activation) {
    return cut_or_pad<Opcode::Slice>(call);
  }
  return {windows_of(call, Opcode::GatherWindows, as_stored(call.out, array), index, call.type())};
}

/// Writes updates into an array. In a loop, or if the array is an argument, only the updates are
/// written and the rest is not copied.
Value write_into(Call& call, Value array, const Value& updates, const Value& indices) {
  Emitter& out = call.out;
  const bool is_uniform = element_count(out.tensor(array.tensor).shape) == 1;
  const TensorId source = as_stored(out, updates);
  if (!is_uniform &&
      (call.lowering.context.is_in_loop || out.tensor(array.tensor).kind == TensorKind::Input)) {
    const Value written = windows_of(call, Opcode::ScatterWindows, source, indices,
                                     {out.tensor(source).shape, array.type});
    out.keep(written.tensor);
    Tensor& target = out.tensor(array.tensor);
    target.is_cache =
        target.kind == TensorKind::Input && call.op.opcode != "scatter" && target.shape.size() > 2;
    array.level = written.level;
    return array;
  }
  const Value spread_out =
      windows_of(call, Opcode::ScatterWindows, source, indices, {array.shape, array.type});
  return is_uniform ? spread_out : elementwise(out, Opcode::Add, {array, spread_out}, array.type);
}

Values dynamic_update_slice(Call& call) {
  Value array = call.operand(0);
  const Value update = call.out.plain(call.operand(1));
  if (update.shape == array.shape) {
    return {update};
  }
  const auto slice = find_slice(call, update.shape, 2);
  if (slice && !array.stack && call.lowering.context.is_in_loop &&
      element_count(call.out.tensor(array.tensor).shape) == 1) {
    array.stack = std::make_shared<Stack>(Stack{slice->first});
    array.known.reset();
  }
  if (!slice || !array.stack || array.stack->axis != slice->first) {
    return {write_into(call, call.out.plain(array), update, latest_index(call, 2))};
  }
  array.stack->slices[slice->second] = update;
  array.level = std::max(array.level, update.level);
  return {array};
}

/// A scatter's operands are the target arrays, the indices, and then the updates for each array.
Values scatter(Call& call) {
  const size_t count = call.op.results.size();
  Values results;
  for (size_t i = 0; i < count; ++i) {
    results.push_back(
        write_into(call, call.operand(i), call.operand(count + 1 + i), call.operand(count)));
  }
  return results;
}

/// Random bits are costed as a dropout, since drawing the bits is most of a dropout's cost.
Values random_bits(Call& call) {
  const size_t last = std::max<size_t>(call.op.results.size(), 1) - 1;
  const ArrayType& type = call.type(last);
  const Order order = identity_order(type.shape.size());
  const TensorId seeds = call.out.whole(call.out.uniform(type), order);
  const Value bits = call.out.wrap(
      call.out.emit(Opcode::Dropout, ElementwiseAttrs{}, {seeds}, type.shape, type.element), type,
      order);
  return last > 0 ? Values{call.operand(0), bits} : Values{bits};
}

constexpr auto kMovementRules = std::to_array<Rule>({
    {"constant", constant},
    {"iota", iota},
    {"broadcast", broadcast},
    {"transpose", transpose},
    {"reshape", reshape},
    {"bitcast", bitcast},
    {"bitcast_convert", bitcast_convert},
    {"slice", cut_or_pad<Opcode::Slice>},
    {"pad", cut_or_pad<Opcode::Pad>},
    {"reverse", reverse},
    {"concatenate", concatenate},
    {"gather", gather},
    {"scatter", scatter},
    {"dynamic_slice", dynamic_slice, true},
    {"dynamic_update_slice", dynamic_update_slice, true},
    {"rng", random_bits},
    {"rng_bit_generator", random_bits},
});

}  // namespace

std::span<const Rule> movement_rules() { return kMovementRules; }

}  // namespace tpusim::xla
