#include "sim/graph/shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include <numeric>
#include "models/base/integer.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr size_t kMaxRank = 12;
constexpr size_t kMaxSpatialAxes = 3;

/// The size of the dimension that is `back` places from the end, or 1 if the shape has too few
/// dimensions.
int64_t size_from_end(const Shape& shape, size_t back) {
  return back <= shape.size() ? shape[shape.size() - back] : 1;
}

void check_window(const Window& window) {
  require(window.size > 0 && window.stride > 0 && window.dilation > 0 && window.input_dilation > 0,
          "a window has size {}, stride {} and dilation {}; each must be at least 1", window.size,
          window.stride, std::min(window.dilation, window.input_dilation));
}

int64_t dilated(int64_t size, int64_t dilation) {
  return checked_add(checked_mul(size - 1, dilation), 1);
}

int64_t padded_input(int64_t input, const Window& window) {
  return checked_add(dilated(input, window.input_dilation),
                     checked_add(window.pad_before, window.pad_after));
}

void check_letters(const MatmulLabels& labels, const std::map<char, int64_t>& sizes) {
  for (const std::string* term : {&labels.lhs, &labels.rhs, &labels.out}) {
    for (const char letter : *term) {
      require(sizes.contains(letter), "the result's '{}' is in neither operand", letter);
      require(std::ranges::count(*term, letter) == 1,
              "'{}' stands twice in '{}'; give each dimension its own letter", letter, *term);
      require(std::ranges::count(labels.lhs + labels.rhs + labels.out, letter) > 1 ||
                  sizes.at(letter) == 1 || labels.is_experts(letter),
              "'{}' is in one operand only; keep it in the result, or sum over it first", letter);
    }
  }
}

Shape matmul_shape(const Shape& lhs, const Shape& rhs, const MatmulLabels& labels) {
  std::map<char, int64_t> sizes;
  const auto bind = [&](const Shape& shape, const std::string& term) {
    if (shape.size() != term.size()) {
      refuse("'{}' does not fit {}; give one letter a dimension", term, format_shape(shape));
    }
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      const int64_t size = sizes.emplace(term[dim], shape[dim]).first->second;
      if (size != shape[dim]) {
        refuse("cannot multiply {} by {}: dimension '{}' is both {} and {}, which must be equal",
               format_shape(lhs), format_shape(rhs), term[dim], size, shape[dim]);
      }
    }
  };
  bind(lhs, labels.lhs);
  bind(rhs, labels.rhs);
  if (!labels.expert_rows.empty()) {
    sizes.emplace(MatmulLabels::kExpertLetter, std::ssize(labels.expert_rows));
  }
  check_letters(labels, sizes);
  if (const std::vector<int64_t>& rows = labels.expert_rows; !rows.empty()) {
    const bool is_layer = (labels.rhs == "ekn" || labels.rhs == "enk") && labels.out == "rn" &&
                          rhs[0] == std::ssize(rows);
    require(labels.lhs == "rk" && (is_layer || (labels.rhs == "rn" && labels.out == "ekn")) &&
                std::accumulate(rows.begin(), rows.end(), int64_t{0}, checked_add) == lhs[0],
            "a grouped matmul is 'rk,ekn->rn' or its gradient 'rk,rn->ekn', with a number of rows "
            "for each expert e that add up to r");
  }
  Shape out;
  for (const char letter : labels.out) {
    out.push_back(sizes.at(letter));
  }
  return out;
}

Shape pooling_shape(const Shape& image, std::span<const Window> windows) {
  if (windows.empty() || windows.size() > kMaxSpatialAxes || image.size() != windows.size() + 2) {
    refuse("the input is {}; it must be [batch, features] and 1 to 3 spatial axes, a window each",
           format_shape(image));
  }
  Shape out = image;
  for (size_t axis = 0; axis < windows.size(); ++axis) {
    out[axis + 2] = window_positions(image[axis + 2], windows[axis]);
  }
  return out;
}

Shape convolution_shape(const Shape& image, const Shape& filter, const ConvolutionAttrs& conv) {
  Shape out = pooling_shape(image, conv.windows);
  const bool forward = conv.form == ConvolutionForm::Forward;
  const auto fits = [&] {
    return filter.size() == image.size() && conv.groups > 0 && filter[0] % conv.groups == 0 &&
           (forward ? checked_mul(filter[1], conv.groups) : filter[0]) == image[1] &&
           std::ranges::equal(std::span(filter).subspan(2), conv.windows, {}, {}, &Window::size);
  };
  if (!fits()) {
    refuse(
        "a {} filter in {} groups does not fit a {} input; it must be {}, and the groups must "
        "divide the features",
        format_shape(filter), conv.groups, format_shape(image),
        forward ? "[out, in / groups, window...]" : "[in, out / groups, window...]");
  }
  out[1] = forward ? filter[0] : checked_mul(filter[1], conv.groups);
  return out;
}

Shape concat_shape(Shape first, const Shape& second, int axis) {
  const auto dim = static_cast<size_t>(axis);
  Shape expected = first;
  if (second.size() == first.size()) {
    expected[dim] = second[dim];
  }
  if (expected != second) {
    refuse("cannot join {} and {}; they must agree on every axis but {}", format_shape(first),
           format_shape(second), axis);
  }
  first[dim] = checked_add(first[dim], second[dim]);
  return first;
}

Shape filter_gradient_shape(const Shape& image, const Shape& gradient, ConvolutionAttrs conv,
                            const Shape& filter) {
  conv.form = ConvolutionForm::Forward;
  const Shape convolved = convolution_shape(image, filter, conv);
  require(convolved == gradient, "the second input is {}, but this filter's convolution gives {}",
          format_shape(gradient), format_shape(convolved));
  return filter;
}

Shape elementwise_shape(const Graph& graph, const Operator& op, const Shape& stated) {
  // A rotary angle or a quantization scale may serve a block of elements, which the rules of
  // broadcasting would refuse.
  const bool by_blocks = op.opcode == Opcode::Rotary || op.opcode == Opcode::Quantize ||
                         op.opcode == Opcode::Dequantize;
  if (by_blocks && !stated.empty() && stated == graph.tensor(op.inputs[0]).shape) {
    return stated;
  }
  const std::optional<int> axis = op.as<ElementwiseAttrs>().axis;
  Shape out;
  for (const TensorId id : op.inputs) {
    if (const Shape& shape = graph.tensor(id).shape; !axis || shape.size() != 1) {
      out = broadcast_shape(out, shape);
    }
  }
  for (const TensorId id : op.inputs) {
    if (axis && graph.tensor(id).shape.size() == 1) {
      Shape along = graph.tensor(id).shape;
      along.resize(out.size() - static_cast<size_t>(resolve_axis(*axis, out)), 1);
      out = broadcast_shape(out, along);
    }
  }
  return out;
}

/// The operator's axes, checked to exist in `shape` and to be distinct.
std::vector<int> axes_in(const Operator& op, const Shape& shape) {
  return resolve_axes(Shape(op.axes().begin(), op.axes().end()), shape);
}

void check_reduced_axes(const Operator& op, const Shape& input) {
  require(!op.axes().empty(), "{} needs at least one axis", info(op.opcode).name);
  require(std::ranges::is_sorted(axes_in(op, input)), "list the axes in ascending order");
}

Shape gathered_shape(Shape table, const Shape& indices, int axis) {
  table.insert(table.erase(table.begin() + resolve_axis(axis, table)), indices.begin(),
               indices.end());
  return table;
}

Shape movement_shape(const Graph& graph, const Operator& op, const Shape& stated) {
  const Shape& input = graph.tensor(op.inputs[0]).shape;
  Shape out;
  if (op.opcode == Opcode::Concat) {
    require(op.axes().size() == 1, "concat takes one axis in 'axes', not {}", op.axes().size());
    out = input;
    for (const TensorId id : std::span(op.inputs).subspan(1)) {
      out = concat_shape(std::move(out), graph.tensor(id).shape, axes_in(op, input)[0]);
    }
    return out;
  }
  if (op.opcode == Opcode::Transpose) {
    require(op.axes().size() == input.size(), "the order must list all {} axes of {}", input.size(),
            format_shape(input));
    for (const int axis : axes_in(op, input)) {
      out.push_back(input[static_cast<size_t>(axis)]);
    }
    return out;
  }
  axes_in(op, stated);
  if (op.opcode == Opcode::Reshape) {
    return reshaped(input, stated);
  }
  if (op.opcode == Opcode::Slice) {
    require(std::ranges::equal(stated, input, std::less_equal{}),
            "{} is not a part of {}; give each axis a size no larger than it has",
            format_shape(stated), format_shape(input));
  } else if (op.opcode == Opcode::Broadcast && op.axes().empty()) {
    const auto divides = [](int64_t part, int64_t whole) { return part > 0 && whole % part == 0; };
    require(input.size() <= stated.size() &&
                std::equal(input.rbegin(), input.rend(), stated.rbegin(), divides),
            "{} is not whole copies of {}; counted from the end, each size must be a multiple",
            format_shape(stated), format_shape(input));
  } else {
    // Padding, resizing, copying and repeating along given axes may give each axis any size.
    require(input.size() == stated.size(),
            "{} keeps the number of axes, so it cannot turn {} into {}", info(op.opcode).name,
            format_shape(input), format_shape(stated));
  }
  return stated;
}

void check_inputs(const Graph& graph, const Operator& op) {
  const auto& [name, arity] = std::pair(info(op.opcode).name, info(op.opcode).arity);
  const auto count = std::ssize(op.inputs);
  require(count > 0, "{} needs an input", name);
  require(arity > 0 || count > 1 || op.kind() != OpKind::Elementwise,
          "{} takes two or more inputs, not one", name);
  require(arity == 0 || count == arity, "{} takes {} input(s), not {}", name, arity, count);
  for (const TensorId id : op.inputs) {
    const Shape& whole = graph.tensor(op.inputs[0]).shape;
    const Shape& part = graph.tensor(id).shape;
    if (op.kind() == OpKind::Normalization &&
        element_count(whole) % std::max<int64_t>(element_count(part), 1) != 0) {
      refuse("a scale or shift of {} must span whole axes of {}", format_shape(part),
             format_shape(whole));
    }
  }
}

}  // namespace

void check_shape(const Shape& shape) {
  require(shape.size() <= kMaxRank, "a tensor has {} dimensions; the most is {}", shape.size(),
          kMaxRank);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 1; })) {
    refuse("a tensor has shape {}; every size must be at least 1", format_shape(shape));
  }
  checked_mul(element_count(shape), kAccumulatorBytes);
}

int resolve_axis(int64_t axis, const Shape& shape) {
  const auto rank = std::ssize(shape);
  if (axis < -rank || axis >= rank) {
    refuse("{} has no axis {}; count from 0, or from -1 at the end", format_shape(shape), axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> resolve_axes(std::span<const int64_t> axes, const Shape& shape) {
  std::vector<int> resolved;
  for (const int64_t axis : axes) {
    resolved.push_back(resolve_axis(axis, shape));
    require(std::ranges::count(resolved, resolved.back()) == 1,
            "axis {} is given twice; give it once", axis);
  }
  return resolved;
}

Shape broadcast_shape(const Shape& lhs, const Shape& rhs) {
  Shape out(std::max(lhs.size(), rhs.size()));
  for (size_t back = 1; back <= out.size(); ++back) {
    const int64_t left = size_from_end(lhs, back);
    const int64_t right = size_from_end(rhs, back);
    if (left != right && left != 1 && right != 1) {
      refuse("shapes {} and {} do not match; counted from the end, sizes must be equal or 1",
             format_shape(lhs), format_shape(rhs));
    }
    out[out.size() - back] = left == 1 ? right : left;
  }
  return out;
}

MatmulLabels matmul_labels(const Shape& lhs, const Shape& rhs) {
  require(!lhs.empty() && !rhs.empty(), "a matmul cannot take a scalar; use mul");
  if (lhs.back() != rhs[rhs.size() > 1 ? rhs.size() - 2 : 0]) {
    refuse("cannot multiply {} by {}; the first's columns must equal the second's rows",
           format_shape(lhs), format_shape(rhs));
  }
  MatmulLabels labels;
  char letter = 'a';
  for (size_t back = std::max(lhs.size(), rhs.size()); back > 2; --back, ++letter) {
    // A dimension that is broadcast gets a label of its own: the letter in upper case.
    const bool differ = size_from_end(lhs, back) != size_from_end(rhs, back);
    const auto label = [&](const Shape& shape, std::string& term) {
      if (back <= shape.size()) {
        const bool is_broadcast = differ && size_from_end(shape, back) == 1;
        term += is_broadcast ? static_cast<char>(letter - 'a' + 'A') : letter;
      }
    };
    label(lhs, labels.lhs);
    label(rhs, labels.rhs);
    labels.out += letter;
  }
  const std::string rows = lhs.size() > 1 ? "m" : "";
  const std::string columns = rhs.size() > 1 ? "n" : "";
  return {labels.lhs + rows + "k", labels.rhs + "k" + columns, labels.out + rows + columns};
}

MatmulLabels parse_equation(std::string_view equation) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t comma = text.find(',');
  const size_t arrow = text.find("->");
  const auto letters = std::ranges::count_if(
      text, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); });
  require(arrow != std::string::npos && comma < arrow && letters + 3 == std::ssize(text),
          "'{}' is not an equation of two operands, such as 'bmk,kn->bmn'", equation);
  return {text.substr(0, comma), text.substr(comma + 1, arrow - comma - 1), text.substr(arrow + 2)};
}

int64_t window_positions(int64_t input, const Window& window) {
  check_window(window);
  const int64_t padded = padded_input(input, window);
  const int64_t extent = dilated(window.size, window.dilation);
  require(extent <= padded,
          "a filter that spans {} is larger than its padded input of {}; shrink it or add padding",
          extent, padded);
  return (padded - extent) / window.stride + 1;
}

Window pad_same(int64_t input, Window window) {
  check_window(window);
  const int64_t last_start = (input - 1) / window.stride * window.stride;
  const int64_t total =
      std::max<int64_t>(0, checked_add(last_start, dilated(window.size, window.dilation)) - input);
  window.pad_before = total / 2;
  window.pad_after = total - window.pad_before;
  return window;
}

Window pad_to_round_up(int64_t input, Window window) {
  check_window(window);
  const int64_t slack = padded_input(input, window) - dilated(window.size, window.dilation);
  if (slack % window.stride != 0 && slack > -window.stride) {
    const int64_t rest = slack % window.stride;
    window.pad_after = checked_add(window.pad_after, rest > 0 ? window.stride - rest : -rest);
  }
  return window;
}

Window transposed_window(const Window& forward, int64_t output_padding) {
  check_window(forward);
  const int64_t overhang = dilated(forward.size, forward.dilation) - 1;
  return {.size = forward.size,
          .dilation = forward.dilation,
          .input_dilation = forward.stride,
          .pad_before = checked_add(overhang, checked_mul(forward.pad_before, -1)),
          .pad_after = checked_add(checked_add(overhang, output_padding),
                                   checked_mul(forward.pad_after, -1))};
}

std::vector<int> batch_norm_axes(const Shape& values) {
  std::vector<int> axes(values.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase(axes, 1);
  return axes;
}

Shape reduction_shape(const Shape& input, std::span<const int> axes, bool keep_axes) {
  Shape out;
  for (size_t dim = 0; dim < input.size(); ++dim) {
    if (std::ranges::count(axes, static_cast<int>(dim)) == 0) {
      out.push_back(input[dim]);
    } else if (keep_axes) {
      out.push_back(1);
    }
  }
  return out;
}

Shape reshaped(const Shape& input, Shape target) {
  const int64_t count = element_count(input);
  Shape known = target;
  const auto open = std::ranges::find(target, -1);
  if (open != target.end()) {
    known.erase(known.begin() + (open - target.begin()));
  }
  if (count > 0) {
    check_shape(known);
  }
  const int64_t given = element_count(known);
  if (open == target.end() ? given != count : given == 0 || count % given != 0) {
    refuse("cannot reshape {} to {}; the new shape must hold the same {} elements",
           format_shape(input), format_shape(target), count);
  }
  if (open != target.end()) {
    *open = count / given;
  }
  return target;
}

Shape result_shape(const Graph& graph, const Operator& op, const Shape& stated) {
  check_inputs(graph, op);
  const Shape& first = graph.tensor(op.inputs.front()).shape;
  const Shape& last = graph.tensor(op.inputs.back()).shape;
  switch (op.kind()) {
    case OpKind::Matmul:
      return matmul_shape(first, last, op.as<MatmulLabels>());
    case OpKind::Convolution:
      return op.as<ConvolutionAttrs>().form == ConvolutionForm::FilterGradient
                 ? filter_gradient_shape(first, last, op.as<ConvolutionAttrs>(), stated)
                 : convolution_shape(first, last, op.as<ConvolutionAttrs>());
    case OpKind::Elementwise:
      return elementwise_shape(graph, op, stated);
    case OpKind::Reduction:
      check_reduced_axes(op, first);
      return reduction_shape(first, op.axes(), stated.size() == first.size());
    case OpKind::Pooling:
      return pooling_shape(first, op.windows());
    case OpKind::Normalization:
      check_reduced_axes(op, first);
      return first;
    case OpKind::Movement:
      return movement_shape(graph, op, stated);
    case OpKind::Gather:
      return op.opcode == Opcode::GatherWindows
                 ? stated
                 : gathered_shape(first, last, op.as<GatherAttrs>().axis);
    case OpKind::Scatter:
      if (op.opcode == Opcode::ScatterWindows) {
        break;
      }
      if (const Shape needed = gathered_shape(stated, last, op.as<ScatterAttrs>().axis);
          first != needed) {
        refuse("the updates are {}; these indices and table need {}", format_shape(first),
               format_shape(needed));
      }
      break;
    case OpKind::Collective:
    case OpKind::Attention:
      break;
  }
  return stated;
}

void check_operator(const Graph& graph, const Operator& op) {
  const Shape& stated = graph.tensor(op.result()).shape;
  if (const Shape shape = result_shape(graph, op, stated); shape != stated) {
    refuse("the output is {}, but {} gives {} here; make them agree", format_shape(stated),
           info(op.opcode).name, format_shape(shape));
  }
}

}  // namespace tpusim
