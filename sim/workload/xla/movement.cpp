// Instructions that make, rearrange, cut or gather arrays.
#include <algorithm>
#include <array>

#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

Values constant(Call& call) {
  const bool is_uniform = call.op.literal || element_count(call.type().shape) == 1;
  Value value = is_uniform ? call.out.uniform(call.type(), call.op.literal)
                           : call.out.given("constant", call.type(), TensorKind::Constant);
  value.level = 0;
  return {value};
}

Values iota(Call& call) {
  const ArrayType& type = call.type();
  const int axis = call.axis(type.shape);
  const Value positions =
      call.out.given("iota", {{type.shape[axis]}, type.element}, TensorKind::Constant);
  call.out.set_pattern(positions, {{1}});
  return {spread(positions, type.shape, {axis})};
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
Values reverse(Call& call) {
  Value value = call.operand(0);
  value.version = std::hash<std::string>()(
      fmt::format("{} {}", value.version, fmt::join(call.op.list(Key::Dimensions), " ")));
  return {value};
}

Values concatenate(Call& call) {
  return {call.out.concatenate(call.operands, call.axis(call.operand(0).shape), call.type())};
}

Values concat_bitcast(Call& call) {
  return {call.out.concatenate(
      call.operands, changed_axis(call.operand(0).shape, call.type().shape), call.type())};
}

Values constant_like(Call& call) { return {call.out.uniform(call.type())}; }

Values gather(Call& call) {
  return {windows_of(call.out, Opcode::GatherWindows, call.out.as_stored(call.operand(0)),
                     call.operand(1), call.type())};
}

Values bitcast_convert(Call& call) {
  const Value& value = call.operand(0);
  if (value.shape == call.type().shape) {
    return {elementwise(call.out, Opcode::Convert, {value}, call.type().element)};
  }
  return {windows_of(call.out, Opcode::GatherWindows, call.out.as_stored(value),
                     call.out.uniform({}), call.type())};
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
    {"ConcatBitcast", concat_bitcast},
    {"constant_like", constant_like},
    {"ResizeNearest", cut_or_pad<Opcode::Resize>},
    {"ResizeNearestGrad", cut_or_pad<Opcode::Resize>},
    {"ResizeBilinear", cut_or_pad<Opcode::Interpolate>},
    {"ResizeBilinearGrad", cut_or_pad<Opcode::Interpolate>},
    {"rng", random_bits},
    {"rng_bit_generator", random_bits},
});

}  // namespace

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

Value transposed(const Value& value, const Order& order) {
  Value out = value;
  out.shape = permuted(value.shape, order);
  std::ranges::transform(order, out.axes.begin(), [&](int axis) { return value.axes[axis]; });
  return out;
}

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

Value windows_of(Emitter& out, Opcode opcode, TensorId from, const Value& indices,
                 const ArrayType& type) {
  const TensorId id = out.emit(
      opcode, axis_attributes(opcode, {0}), {from, indices.tensor}, type.shape,
      element_bits(out.tensor(from).type) < element_bits(type.element) ? out.tensor(from).type
                                                                       : type.element);
  return out.wrap(id, type, identity_order(type.shape.size()));
}

int changed_axis(const Shape& before, const Shape& after) {
  const auto first = std::ranges::mismatch(before, after).in1;
  return resolve_axis(first == before.end() ? -1 : first - before.begin(), before);
}

std::span<const Rule> movement_rules() { return kMovementRules; }

}  // namespace tpusim::xla
