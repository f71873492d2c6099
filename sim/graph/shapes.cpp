#include "sim/graph/shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "models/base/integer.h"
#include "sim/support/checks.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr size_t kMaxRank = 12;
constexpr size_t kMaxSpatialAxes = 3;

/// The size of the dimension that stands `back` places from the end; 1 past the front.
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
                  sizes.at(letter) == 1,
              "'{}' is in one operand only; keep it in the result, or sum over it first", letter);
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
    out[out.size() - back] = std::max(left, right);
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
    // A dimension that is broadcast takes a letter of its own, the capital.
    const int64_t size = std::max(size_from_end(lhs, back), size_from_end(rhs, back));
    const auto label = [&](const Shape& shape, std::string& term) {
      if (back <= shape.size()) {
        const bool is_broadcast = size > 1 && size_from_end(shape, back) == 1;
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
  check_letters(labels, sizes);
  Shape out;
  for (const char letter : labels.out) {
    out.push_back(sizes.at(letter));
  }
  return out;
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

Shape convolution_shape(const Shape& image, const Shape& filter, const Operator& op) {
  require(op.form != ConvolutionForm::FilterGradient, "a filter's gradient needs its shape given");
  Shape out = pooling_shape(image, op.windows);
  const bool forward = op.form == ConvolutionForm::Forward;
  const auto fits = [&] {
    return filter.size() == image.size() && op.groups > 0 && filter[0] % op.groups == 0 &&
           (forward ? checked_mul(filter[1], op.groups) : filter[0]) == image[1] &&
           std::ranges::equal(std::span(filter).subspan(2), op.windows, {}, {}, &Window::size);
  };
  if (!fits()) {
    refuse(
        "a {} filter in {} groups does not fit a {} input; it must be {}, and the groups must "
        "divide the features",
        format_shape(filter), op.groups, format_shape(image),
        forward ? "[out, in / groups, window...]" : "[in, out / groups, window...]");
  }
  out[1] = forward ? filter[0] : checked_mul(filter[1], op.groups);
  return out;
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
  check_shape(known);
  const int64_t given = element_count(known);
  if (open == target.end() ? given != count : count % given != 0) {
    refuse("cannot reshape {} to {}; the new shape must hold the same {} elements",
           format_shape(input), format_shape(target), count);
  }
  if (open != target.end()) {
    *open = count / given;
  }
  return target;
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

}  // namespace tpusim
