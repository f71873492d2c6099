// Instructions that combine elements along axes or in windows.
#include <algorithm>
#include <array>
#include <utility>

#include "sim/graph/shapes.h"
#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

/// The opcode that a reduction's body applies, if the body is a single operator.
std::optional<Opcode> applied(const Call& call) {
  if (call.op.regions.empty()) {
    return elementwise_opcode(call.op.word).value_or(Opcode::Add);
  }
  const std::vector<Instruction>& body = call.region(0).instructions;
  return body.size() == 1 && body[0].operands.size() == 2 ? elementwise_opcode(body[0].opcode)
                                                          : std::nullopt;
}

/// The arrays to reduce, without their initial values. A body of several operators is applied once
/// to each element.
Values combined_inputs(Call& call) {
  Values inputs = call.operands;
  std::erase_if(inputs, [](const Value& value) { return value.shape.empty(); });
  if (inputs.empty()) {
    inputs = {call.operand(0)};
  }
  if (applied(call)) {
    return inputs;
  }
  Values pairs = inputs;
  pairs.insert(pairs.end(), inputs.begin(), inputs.end());
  return call.lowering.run(call.region(0), pairs);
}

Opcode reduction_opcode(Opcode applies) {
  switch (applies) {
    case Opcode::Add:
      return Opcode::ReduceSum;
    case Opcode::Mul:
      return Opcode::ReduceProd;
    case Opcode::Min:
      return Opcode::ReduceMin;
    default:
      return Opcode::ReduceMax;
  }
}

Values reduce(Call& call) {
  Values results;
  for (const Value& input : combined_inputs(call)) {
    const ArrayType& type = call.type(results.size());
    results.push_back(element_count(input.shape) == 0
                          ? call.out.uniform(type)
                          : reduced(call.out, reduction_opcode(applied(call).value_or(Opcode::Max)),
                                    input, call.axes(Key::Dimensions, input.shape), type.element));
  }
  return results;
}

Values reduce_window(Call& call) {
  Values results;
  for (const Value& input : combined_inputs(call)) {
    const ArrayType& type = call.type(results.size());
    const std::vector<Window> windows = read_windows(call.op, input.shape.size());
    // A window as long as the array, which slides along all of it, is a running sum.
    const auto axis =
        static_cast<int>(std::ranges::find_if(windows, [](const Window& w) { return w.size > 1; }) -
                         windows.begin());
    const bool is_running = input.shape == type.shape && axis < std::ssize(windows) &&
                            windows[axis].size == input.shape[axis] &&
                            std::ranges::count(windows, Window()) + 1 == std::ssize(windows);
    results.push_back(is_running
                          ? along_axis(call.out, Opcode::Cumsum, {input}, axis, type.element)
                          : pooled(call.out,
                                   applied(call) == Opcode::Add ? Opcode::AvgPool : Opcode::MaxPool,
                                   input, windows, type));
  }
  return results;
}

/// A max pooling's gradient: each input element visits the windows that contained it, and is
/// compared with their results.
Values select_and_scatter(Call& call) {
  const Value& image = call.operand(0);
  const Value& gradient = call.operand(1);
  require(image.shape.size() == gradient.shape.size(),
          "its first two operands must have equally many axes");
  std::vector<Window> windows = read_windows(call.op, image.shape.size());
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    const Window& own = windows[axis];
    windows[axis] = fitted({.size = own.size,
                            .input_dilation = own.stride,
                            .pad_before = own.size - 1 - own.pad_before},
                           gradient.shape[axis], image.shape[axis]);
  }
  return {elementwise(call.out, Opcode::Mul,
                      {pooled(call.out, Opcode::MaxPool, gradient, windows, call.type()), image},
                      call.type().element)};
}

Values map(Call& call) { return call.lowering.run(call.region(0), call.operands); }

constexpr auto kReductionRules = std::to_array<Rule>({
    {"reduce", reduce},
    {"reduce_window", reduce_window},
    {"select_and_scatter", select_and_scatter},
    {"map", map},
});

}  // namespace

Value reduced(Emitter& out, Opcode opcode, Value value, const Order& axes, DataType type) {
  Order stored;
  for (const int axis : axes) {
    if (value.axes[axis] >= 0) {
      stored.push_back(value.axes[axis]);
    }
  }
  std::ranges::sort(stored);
  const Shape own = out.tensor(value.tensor).shape;
  Value result{value.tensor, {}, {}, type, {}, value.level};
  for (const int axis : identity_order(value.shape.size())) {
    if (std::ranges::count(axes, axis) == 0) {
      result.shape.push_back(value.shape[axis]);
      result.axes.push_back(value.axes[axis]);
    }
  }
  if (stored.empty()) {
    return result;
  }
  // A result that keeps its reduced axes can later be broadcast back without a reshape.
  const bool keeps_axes = own.size() - stored.size() > 1;
  for (int& axis : result.axes) {
    axis -=
        keeps_axes ? 0 : static_cast<int>(std::ranges::lower_bound(stored, axis) - stored.begin());
  }
  result.tensor = out.emit(opcode, ReductionAttrs{stored}, {value.tensor},
                           reduction_shape(own, stored, keeps_axes), type);
  return result;
}

Value along_axis(Emitter& out, Opcode opcode, const Values& operands, int axis, DataType type) {
  const Order order = out.order_of(operands[0]);
  std::vector<TensorId> inputs;
  for (const Value& operand : operands) {
    inputs.push_back(out.whole(operand, order));
  }
  const auto place = static_cast<int>(std::ranges::find(order, axis) - order.begin());
  return out.wrap(out.emit(opcode, NormalizationAttrs{{place}}, inputs,
                           permuted(operands[0].shape, order), type),
                  {operands[0].shape, type}, order);
}

// The graph's pooling takes [batch, features, spatial...], so the axes that have no window are
// merged into the first two.
Value pooled(Emitter& out, Opcode opcode, const Value& value, const std::vector<Window>& all,
             const ArrayType& type) {
  Order order;
  Order spatial;
  std::vector<Window> windows;
  for (const int axis : identity_order(all.size())) {
    (all[axis] == Window() ? order : spatial).push_back(axis);
    if (all[axis] != Window()) {
      windows.push_back(all[axis]);
    }
  }
  if (windows.empty()) {
    return value;
  }
  const auto others = std::ssize(order);
  order.insert(order.end(), spatial.begin(), spatial.end());
  const auto with_rank = [&](TensorId id, const Shape& shape) {
    return out.tensor(id).shape == shape
               ? id
               : out.emit(Opcode::Reshape, MovementAttrs{}, {id}, shape, out.tensor(id).type);
  };
  const auto as_image = [&](Shape shape) {
    const int64_t features = others > 0 ? shape[others - 1] : 1;
    const int64_t batch =
        element_count({shape.begin(), shape.begin() + std::max<int64_t>(others - 1, 0)});
    shape.insert(shape.erase(shape.begin(), shape.begin() + others), {batch, features});
    return shape;
  };
  const Shape result = permuted(type.shape, order);
  const TensorId image = with_rank(out.whole(value, order), as_image(permuted(value.shape, order)));
  return out.wrap(
      with_rank(out.emit(opcode, PoolingAttrs{windows}, {image}, as_image(result), type.element),
                result),
      type, order);
}

std::span<const Rule> reduction_rules() { return kReductionRules; }

}  // namespace tpusim::xla
