// Instructions that update a part of an array, and the dynamic slices that read such parts.
#include <algorithm>
#include <array>

#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

/// The most slices that a Stack may have. A longer array is updated in place.
constexpr int64_t kMaxStackSlices = 1 << 16;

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
    return {array.shape == call.type().shape
                ? array
                : resized(call.out, Opcode::Slice, array, call.type())};
  }
  return {
      windows_of(call.out, Opcode::GatherWindows, call.out.as_stored(array), index, call.type())};
}

/// Writes only the updates, into the array's own tensor. The array is copied first if the tensor
/// must keep its elements, as a constant or an argument that is not donated must, or if an earlier
/// update has already overwritten them.
Value write_in_place(Call& call, Value array, TensorId updates, const Value& indices) {
  Emitter& out = call.out;
  const TensorKind kind = out.tensor(out.storage(array.tensor)).kind;
  const bool is_cache = kind == TensorKind::Input && call.op.opcode != "scatter" &&
                        out.tensor(array.tensor).shape.size() > 2;
  out.tensor(out.storage(array.tensor)).is_cache |= is_cache;
  if ((kind != TensorKind::Activation && !out.is_writable(array.tensor)) ||
      array.version != out.version(array.tensor) ||
      out.stored_elements(array) != element_count(array.shape)) {
    array = out.copy(array, out.order_of(array));
    out.tensor(array.tensor).is_cache = is_cache;
  }
  const Value written = windows_of(out, Opcode::ScatterWindows, updates, indices,
                                   {out.tensor(updates).shape, array.type});
  out.overwrite(array.tensor, written.tensor);
  array.version = out.version(array.tensor);
  array.level = written.level;
  return array;
}

/// An array is updated in place in a loop, or if it is an argument or the copy of one. Any other
/// update makes a new array, through which a gradient can flow.
Value write_into(Call& call, const Value& array, const Value& updates, const Value& indices) {
  Emitter& out = call.out;
  const bool is_uniform = out.stored_elements(array) == 1;
  const TensorId source = out.as_stored(updates);
  if (!is_uniform && (call.lowering.context.is_in_loop || out.is_writable(array.tensor) ||
                      out.tensor(out.storage(array.tensor)).kind == TensorKind::Input)) {
    return write_in_place(call, array, source, indices);
  }
  const Value spread_out =
      windows_of(out, Opcode::ScatterWindows, source, indices, {array.shape, array.type});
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
  if (!slice || !array.stack || array.stack->joined || array.stack->axis != slice->first) {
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

constexpr auto kUpdateRules = std::to_array<Rule>({
    {"scatter", scatter},
    {"dynamic_slice", dynamic_slice, Takes::Stacks},
    {"dynamic_update_slice", dynamic_update_slice, Takes::Stacks},
});

}  // namespace

std::span<const Rule> update_rules() { return kUpdateRules; }

}  // namespace tpusim::xla
