// Dots and convolutions.
#include <algorithm>
#include <array>
#include <utility>

#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

/// Emits a matmul. `letters` has a letter for each axis of each array; an axis of size 1 need not
/// match any other.
Value einsum(Call& call, const MatmulLabels& letters) {
  Emitter& out = call.out;
  MatmulLabels labels;
  std::vector<TensorId> inputs;
  char spare = 'A';
  std::string units;
  for (const bool is_lhs : {true, false}) {
    Value value = call.operand(is_lhs ? 0 : 1);
    if (element_count(out.tensor(value.tensor).shape) != element_count(value.shape) ||
        value.shape.empty()) {
      const Order order = out.order_of(value);
      value = out.wrap(out.whole(value, order), {value.shape, value.type}, order);
    }
    std::string& own = is_lhs ? labels.lhs : labels.rhs;
    for (const int axis :
         identity_order(out.tensor(inputs.emplace_back(value.tensor)).shape.size())) {
      const auto found = std::ranges::find(value.axes, axis);
      own += found != value.axes.end()
                 ? (is_lhs ? letters.lhs : letters.rhs)[found - value.axes.begin()]
                 : spare++;
      units.append(found == value.axes.end() ? 1 : 0, own.back());
    }
  }
  const ArrayType& type = call.type();
  require(letters.out.size() == type.shape.size(), "its result needs {} axes", letters.out.size());
  Shape shape;
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (type.shape[axis] > 1 || !units.empty()) {
      shape.push_back(type.shape[axis]);
      labels.out += type.shape[axis] > 1 ? letters.out[axis] : units[0];
      units.erase(0, type.shape[axis] > 1 ? 0 : 1);
    }
  }
  const TensorId id = out.emit(Opcode::Matmul, labels, inputs, shape, type.element);
  return out.reshape(out.wrap(id, {shape, type.element}, identity_order(shape.size())), type.shape);
}

/// The axes of the two operands and of the result, each listed in the order [b, f, spatial...] or
/// [o, i, spatial...].
struct ConvolutionAxes {
  Order lhs;
  Order rhs;
  Order out;
};

ConvolutionAxes read_labels(const Call& call) {
  const std::string& text = call.op.word;
  const size_t rank = call.type().shape.size();
  require(rank >= 2 && text.size() == 3 * rank + 3 && call.operand(0).shape.size() == rank &&
              call.operand(1).shape.size() == rank,
          "the labels {} must name each axis of both operands and of the result", quote(text));
  const auto axes = [&](size_t start, const std::string& first) {
    Order order;
    for (const char label : (first + "0123456789").substr(0, rank)) {
      const size_t axis = text.substr(start, rank).find(label);
      require(axis != std::string::npos, "the labels {} lack a '{}'", quote(text), label);
      order.push_back(static_cast<int>(axis));
    }
    return order;
  };
  return {axes(0, "bf"), axes(rank + 1, "oi"), axes(2 * rank + 3, "bf")};
}

/// Recognises a convolution that is really a dot. For a TPU, XLA writes every dot as a convolution
/// whose windows stand for the dot's other loops.
std::optional<MatmulLabels> as_dot(const Call& call, const ConvolutionAxes& axes,
                                   const std::vector<Window>& windows) {
  const size_t rank = axes.out.size();
  MatmulLabels letters{std::string(rank, '-'), std::string(rank, '-'), std::string(rank, '-')};
  letters.lhs[axes.lhs[0]] = letters.out[axes.out[0]] = 'm';
  letters.rhs[axes.rhs[0]] = letters.out[axes.out[1]] = 'n';
  letters.lhs[axes.lhs[1]] = letters.rhs[axes.rhs[1]] = 'k';
  bool must_be = windows.empty() || windows.size() > 3;
  for (size_t i = 2; i < rank; ++i) {
    const Window& window = windows[i - 2];
    const int64_t in = call.operand(0).shape[axes.lhs[i]];
    const int64_t out = call.type().shape[axes.out[i]];
    const bool is_batch = in > 1 && in == out && in == window.size && window.input_dilation == in &&
                          window.stride == in - 1;
    const bool is_column = in == 1 && out > 1 && window.size == out;
    if (!is_batch && !is_column && !(window.size == 1 && in == out) &&
        !(window.size == in && out == 1)) {
      return std::nullopt;
    }
    must_be |= is_batch || is_column;
    letters.lhs[axes.lhs[i]] = letters.rhs[axes.rhs[i]] = letters.out[axes.out[i]] =
        static_cast<char>('a' + i - 2);
  }
  return must_be ? std::optional(letters) : std::nullopt;
}

/// XLA writes a filter's gradient as a convolution of the input, with its batch and feature axes
/// exchanged, by the gradient of the result.
Value filter_gradient(Call& call, ConvolutionAxes axes, std::vector<Window> windows,
                      int64_t groups) {
  std::swap(axes.lhs[0], axes.lhs[1]);
  std::swap(axes.rhs[0], axes.rhs[1]);
  // For a transposed convolution the operands change roles, so that no inserted zeros are
  // multiplied.
  const bool is_transposed =
      std::ranges::any_of(windows, [](const Window& w) { return w.input_dilation > 1; });
  std::vector<TensorId> inputs{call.out.whole(call.operand(0), axes.lhs),
                               call.out.whole(call.operand(1), axes.rhs)};
  if (is_transposed) {
    std::swap(inputs[0], inputs[1]);
  } else {
    std::swap(axes.out[0], axes.out[1]);
  }
  const Shape stated = permuted(call.type().shape, axes.out);
  Shape filter = stated;
  if (is_transposed) {
    // The result is [C / G, O, window...], and the exchanged operands give [C, O / G, window...].
    filter[0] = checked_mul(filter[0], groups);
    filter[1] /= groups;
  }
  for (size_t i = 0; i < windows.size(); ++i) {
    const Window& own = windows[i];
    windows[i] =
        fitted({.size = filter[i + 2],
                .stride = is_transposed ? own.input_dilation : own.dilation,
                .dilation = own.stride,
                .input_dilation = is_transposed ? own.dilation : own.input_dilation,
                .pad_before = is_transposed ? 0 : own.pad_before},
               call.out.tensor(inputs[0]).shape[i + 2], call.out.tensor(inputs[1]).shape[i + 2]);
  }
  const DataType type = call.type().element;
  TensorId id = call.out.emit(Opcode::Conv,
                              ConvolutionAttrs{ConvolutionForm::FilterGradient, windows, groups},
                              inputs, filter, type);
  if (filter != stated) {
    id = call.out.emit(Opcode::Reshape, MovementAttrs{}, {id}, stated, type);
  }
  return call.out.wrap(id, call.type(), axes.out);
}

Values convolution(Call& call) {
  Emitter& out = call.out;
  widen_factors(call, 0);
  ConvolutionAxes axes = read_labels(call);
  std::vector<Window> windows = read_windows(call.op, axes.out.size() - 2);
  for (size_t i = 0; i < windows.size(); ++i) {
    windows[i].size = call.operand(1).shape[axes.rhs[i + 2]];
  }
  const auto count = [&](Key key) {
    return std::max<int64_t>(1, element_count(call.op.list(key)));
  };
  const int64_t groups = count(Key::FeatureGroups);
  const int64_t batch_groups = count(Key::BatchGroups);
  if (const auto letters = as_dot(call, axes, windows);
      letters && groups == 1 && batch_groups == 1) {
    return {einsum(call, *letters)};
  }
  if (groups == 1 && (batch_groups > 1 || axes.lhs[1] < axes.lhs[0])) {
    return {filter_gradient(call, axes, windows, batch_groups)};
  }
  const bool is_transposed =
      std::ranges::any_of(windows, [](const Window& w) { return w.input_dilation > 1; });
  const Value& filter = call.operand(1);
  if (is_transposed && groups == 1) {
    std::swap(axes.rhs[0], axes.rhs[1]);
  }
  TensorId weights = out.whole(filter, axes.rhs);
  if (Shape shape = out.tensor(weights).shape;
      is_transposed && groups > 1 && shape[0] != checked_mul(shape[1], groups)) {
    shape[0] = std::exchange(shape[1], shape[0] / groups) * groups;
    weights =
        out.emit(Opcode::Reshape, MovementAttrs{}, {weights}, shape, out.tensor(weights).type);
  }
  const ConvolutionAttrs attrs{
      is_transposed ? ConvolutionForm::Transposed : ConvolutionForm::Forward, windows, groups};
  return {out.wrap(out.emit(Opcode::Conv, attrs, {out.whole(call.operand(0), axes.lhs), weights},
                            permuted(call.type().shape, axes.out), call.type().element),
                   call.type(), axes.out)};
}

constexpr auto kContractionRules =
    std::to_array<Rule>({{"dot", dot}, {"convolution", convolution}});

}  // namespace

Values dot(Call& call) {
  widen_factors(call, 0);
  const Shape& lhs = call.operand(0).shape;
  const Shape& rhs = call.operand(1).shape;
  MatmulLabels letters{std::string(lhs.size(), ' '), std::string(rhs.size(), ' ')};
  char next = 'a';
  for (const bool is_batch : {true, false}) {
    const Order left = call.axes(is_batch ? Key::LhsBatch : Key::LhsContracting, lhs);
    const Order right = call.axes(is_batch ? Key::RhsBatch : Key::RhsContracting, rhs);
    require(left.size() == right.size(), "its two operands must list equally many dimensions");
    for (size_t i = 0; i < left.size(); ++i) {
      letters.out.append(is_batch ? 1 : 0, letters.lhs[left[i]] = letters.rhs[right[i]] = next++);
    }
  }
  for (std::string* side : {&letters.lhs, &letters.rhs}) {
    for (char& letter : *side) {
      if (letter == ' ') {
        letters.out += letter = next++;
      }
    }
  }
  return {einsum(call, letters)};
}

// The arrays multiply operands of two types in the floating-point one, and in bf16 if either is
// bf16. XLA multiplies narrow integers as they are, since their sums are of 32 bits anyway.
void widen_factors(Call& call, size_t first) {
  Emitter& out = call.out;
  const DataType type = call.operand(first + 1).type;
  Value& lhs = call.operands[first];
  Value& rhs = call.operands[first + 1];
  const auto is_narrow = [&](const Value& value) {
    const DataType stored = out.tensor(value.tensor).type;
    return element_bits(stored) < std::min<int64_t>(element_bits(value.type), 16);
  };
  if (call.op.passes > 1 && type == DataType::Float32) {
    lhs = out.widened(lhs);
    rhs = out.widened(rhs);
  } else if (!is_index_type(type) && is_narrow(lhs) && is_narrow(rhs)) {
    Value& smaller = out.stored_elements(lhs) <= out.stored_elements(rhs) ? lhs : rhs;
    smaller = out.widened(smaller);
  }
}

std::span<const Rule> contraction_rules() { return kContractionRules; }

}  // namespace tpusim::xla
