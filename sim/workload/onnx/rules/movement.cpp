// Operators that rearrange a tensor.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/base/integer.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

Ids reshape(NodeContext& context) {
  const Shape from = context.in_shape(0);
  static_cast<void>(context.values(1));
  Shape target = context.list("shape", 1);
  for (size_t dim = 0; dim < std::min(target.size(), from.size()); ++dim) {
    if (target[dim] == 0 && context.integer("allowzero", 0) == 0) {
      target[dim] = from[dim];
    }
  }
  return {context.reshape(context.in(0), target)};
}

Ids flatten(NodeContext& context) {
  const Shape shape = context.in_shape(0);
  const int64_t axis =
      context.integer("axis", 1) == std::ssize(shape) ? std::ssize(shape) : context.axis(1);
  return {context.reshape(context.in(0),
                          {span_size(shape, 0, axis), span_size(shape, axis, std::ssize(shape))})};
}

Ids squeeze(NodeContext& context) {
  Shape shape = context.in_shape(0);
  const std::vector<int> axes = resolve_axes(context.list("axes", 1), shape);
  if (axes.empty()) {
    std::erase(shape, 1);
  }
  return {context.reshape(context.in(0), reduction_shape(shape, axes, false))};
}

Ids unsqueeze(NodeContext& context) {
  Shape shape = context.in_shape(0);
  const Integers given = context.list("axes", 1);
  std::vector<int> axes = resolve_axes(given, Shape(shape.size() + given.size(), 1));
  std::ranges::sort(axes);
  for (const int axis : axes) {
    shape.insert(shape.begin() + axis, 1);
  }
  return {context.reshape(context.in(0), shape)};
}

Ids transpose(NodeContext& context) {
  Integers order = context.list("perm");
  if (order.empty()) {
    order.resize(context.in_shape(0).size());
    std::iota(order.rbegin(), order.rend(), 0);
  }
  return {context.transpose(context.in(0), order)};
}

Ids expand(NodeContext& context) {
  return {context.broadcast(context.in(0), context.list("shape", 1))};
}

Ids tile(NodeContext& context) {
  Shape shape = context.in_shape(0);
  const Integers repeats = context.list("repeats", 1);
  require(repeats.size() == shape.size(), "it needs a count for each axis of {}",
          format_shape(shape));
  std::ranges::transform(shape, repeats, shape.begin(), checked_mul);
  return {context.copy_values(context.emit(Opcode::Broadcast, {context.in(0)}, shape),
                              context.in(0), std::identity{})};
}

Ids concat(NodeContext& context) {
  return {context.concat(context.given(), context.integer("axis"))};
}

Ids split(NodeContext& context) {
  const int axis = context.axis(0);
  const int64_t whole = context.in_shape(0)[axis];
  const auto count = std::ssize(context.node.outputs);
  Integers sizes = context.list("split", 1);
  if (sizes.empty() && count > 0) {
    sizes.assign(count, ceil_div(whole, count));
    sizes.back() = whole - sizes[0] * (count - 1);
  }
  require(std::ssize(sizes) == count, "it has {} sizes for {} outputs; give each output one",
          sizes.size(), count);
  return context.split(context.in(0), axis, sizes);
}

/// The axes that the node lists or, if it lists none, the first `count` axes.
std::vector<int> listed_axes(const NodeContext& context, size_t input, size_t count) {
  Integers axes = context.list("axes", input);
  if (axes.empty()) {
    axes.resize(count);
    std::iota(axes.begin(), axes.end(), 0);
  }
  return resolve_axes(axes, context.in_shape(0));
}

Ids slice(NodeContext& context) {
  const Integers starts = context.list("starts", 1);
  const Integers ends = context.list("ends", 2);
  const std::vector<int> axes = listed_axes(context, 3, starts.size());
  const Integers steps = context.has(4) ? context.list("steps", 4) : Integers(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() &&
              steps.size() == starts.size() && std::ranges::count(steps, 0) == 0,
          "it needs a start, an end and a step other than 0 for each axis");
  Shape shape = context.in_shape(0);
  Integers firsts(shape.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = shape[axes[i]];
    const int64_t shift = steps[i] < 0 ? -1 : 0;
    const auto bound = [&](int64_t at, int64_t least) {
      return std::min(std::max(at < 0 ? at + size : at, least), size + shift);
    };
    firsts[i] = bound(starts[i], 0);
    const int64_t distance = (bound(ends[i], shift) - firsts[i]) * (steps[i] < 0 ? -1 : 1);
    shape[axes[i]] = ceil_div(std::max<int64_t>(distance, 0), std::abs(steps[i]));
  }
  TensorId out = context.in(0);
  if (shape == context.in_shape(0)) {
    if (std::ranges::all_of(steps, [](int64_t step) { return step > 0; })) {
      return {out};
    }
    out = context.emit(Opcode::Copy, {out}, shape);
  } else if (element_count(shape) == 0) {
    return {context.constant(shape, context.type(out))};
  } else {
    out = context.draft.builder.slice(context.name("slice"), out, shape);
  }
  return {context.copy_values(out, context.in(0), [&](Integers index) {
    for (size_t i = 0; i < axes.size(); ++i) {
      index[axes[i]] = firsts[i] + index[axes[i]] * steps[i];
    }
    return index;
  })};
}

Ids pad(NodeContext& context) {
  Shape shape = context.in_shape(0);
  const std::vector<int> axes = listed_axes(context, 3, shape.size());
  const Integers pads = context.list("pads", 1);
  require(pads.size() == 2 * axes.size(), "it has {} pads; it needs two for each of {} axes",
          pads.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = checked_add(shape[axes[i]], pads[i] + pads[i + axes.size()]);
  }
  const bool is_padded = std::ranges::any_of(pads, [](int64_t size) { return size != 0; });
  return {is_padded ? context.emit(Opcode::Pad, {context.in(0)}, shape) : context.in(0)};
}

Ids crop_or_pad(NodeContext& context) {
  Shape shape = context.in_shape(0);
  const std::vector<int> axes = listed_axes(context, SIZE_MAX, shape.size());
  const Integers sizes = context.list("shape", 1);
  require(sizes.size() == axes.size(), "it needs a size for each of {} axes", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[axes[i]] = sizes[i];
  }
  return {context.emit(Opcode::Pad, {context.in(0)}, shape)};
}

Ids reverse(NodeContext& context) {
  return {context.emit(Opcode::Copy, {context.in(0)}, context.in_shape(0))};
}

/// The scales that keep an image's aspect ratio and make it just fit within `sizes`, or else just
/// cover them.
Values even_scales(const NodeContext& context, const std::vector<int>& axes, Values sizes,
                   bool is_within) {
  for (size_t i = 0; i < axes.size(); ++i) {
    sizes[i] /= static_cast<double>(context.in_shape(0)[axes[i]]);
  }
  std::ranges::fill(sizes, is_within ? std::ranges::min(sizes) : std::ranges::max(sizes));
  return sizes;
}

Ids resize(NodeContext& context) {
  Shape shape = context.in_shape(0);
  const std::vector<int> axes = listed_axes(context, SIZE_MAX, shape.size());
  const bool has_sizes = context.has(3) && !context.values(3).empty();
  const Attribute* scales = context.attribute("scales");
  Values given = scales != nullptr
                     ? scales->numbers
                     : context.values(has_sizes ? 3 : (context.inputs.size() == 2 ? 1 : 2));
  require(!axes.empty() && given.size() == axes.size(),
          "it needs a scale or size for each of {} axes", axes.size());
  const std::string policy = context.text("keep_aspect_ratio_policy", "stretch");
  const bool is_even = has_sizes && policy != "stretch";
  if (is_even) {
    given = even_scales(context, axes, given, policy == "not_larger");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const double scaled = static_cast<float>(static_cast<double>(shape[axes[i]]) * given[i]);
    shape[axes[i]] = to_integer(is_even ? std::round(scaled) : (has_sizes ? given[i] : scaled));
  }
  return {context.emit(
      context.text("mode", "nearest") == "nearest" ? Opcode::Resize : Opcode::Interpolate,
      {context.in(0)}, shape)};
}

Ids shuffle_pixels(NodeContext& context) {
  const Shape in = context.in_shape(0);
  const int64_t block = context.integer("blocksize");
  require(in.size() == 4 && block > 0,
          "it needs [batch, features, height, width] and a positive block size");
  const int64_t area = checked_mul(block, block);
  const bool spreads = context.node.type == "DepthToSpace";
  require(spreads ? in[1] % area == 0 : in[2] % block == 0 && in[3] % block == 0,
          "blocks of {0}x{0} do not divide {1}", block, format_shape(in));
  if (spreads) {
    const TensorId blocks =
        context.reshape(context.in(0), {in[0], block, block, in[1] / area, in[2], in[3]});
    return {context.reshape(context.transpose(blocks, {0, 3, 4, 1, 5, 2}),
                            {in[0], -1, in[2] * block, in[3] * block})};
  }
  const TensorId blocks =
      context.reshape(context.in(0), {in[0], in[1], in[2] / block, block, in[3] / block, block});
  return {context.reshape(context.transpose(blocks, {0, 3, 5, 1, 2, 4}),
                          {in[0], -1, in[2] / block, in[3] / block})};
}

}  // namespace

Rules movement_rules() {
  return {{"Reshape", reshape},
          {"Flatten", flatten},
          {"Squeeze", squeeze},
          {"Unsqueeze", unsqueeze},
          {"Transpose", transpose},
          {"Expand", expand},
          {"Tile", tile},
          {"Concat", concat},
          {"Split", split},
          {"Slice", slice},
          {"Pad", pad},
          {"CenterCropPad", crop_or_pad},
          {"ReverseSequence", reverse},
          {"Resize", resize},
          {"Upsample", resize},
          {"DepthToSpace", shuffle_pixels},
          {"SpaceToDepth", shuffle_pixels}};
}

}  // namespace tpusim::onnx
