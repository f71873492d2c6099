// The layers of a trace that work on [batch, features, spatial...].
#include <algorithm>
#include <numeric>

#include "models/base/integer.h"
#include "sim/graph/shapes.h"
#include "sim/workload/trace/layers.h"

namespace tpusim::trace {
namespace {

/// The value of a key for one spatial axis. A key holds either one value for all the axes, or a
/// list with a value for each.
const YamlNode* for_axis(const YamlNode* node, size_t axis, size_t axes) {
  if (node == nullptr || !node->is_list()) {
    return node;
  }
  if (node->items().size() != axes) {
    node->fail(fmt::format("give one value, or a list of {}: one for each spatial axis", axes));
  }
  return &node->items()[axis];
}

int64_t axis_integer(const TraceLayer& layer, std::string_view key, size_t axis, size_t axes,
                     int64_t otherwise) {
  const YamlNode* node = for_axis(layer.keys.find(key), axis, axes);
  return node == nullptr ? otherwise : layer.scope->integer(*node);
}

Window padded(const TraceLayer& layer, const YamlNode* padding, int64_t input_size, Window window) {
  const auto says = [&](std::string_view word) {
    return padding->is_scalar() && equal_ignoring_case(padding->text(), word);
  };
  if (padding == nullptr || says("valid")) {
    return window;
  }
  if (says("same")) {
    return pad_same(input_size, window);
  }
  const Shape sides = layer.scope->integers(*padding);
  if (sides.empty() || sides.size() > 2 || std::ranges::min(sides) < 0) {
    padding->fail("an axis takes same, valid, a number from 0 up, or [before, after]");
  }
  window.pad_before = sides.front();
  window.pad_after = sides.back();
  return window;
}

Shape image_shape(const TraceLayer& layer) {
  Shape image = input_shape(layer);
  require(image.size() > 2, "layer '{}': the input is {}; it must be [batch, features, spatial...]",
          layer.name, format_shape(image));
  return image;
}

/// Reads the layer's window for each spatial axis. With `tiles`, the stride defaults to the
/// window's size rather than to 1.
std::vector<Window> windows(const TraceLayer& layer, bool tiles = false) {
  const Shape image = image_shape(layer);
  const size_t axes = image.size() - 2;
  std::vector<Window> result;
  for (size_t axis = 0; axis < axes; ++axis) {
    Window window{.size = layer.scope->integer(*for_axis(&layer.keys.at("kernel"), axis, axes))};
    window.stride = axis_integer(layer, "stride", axis, axes, tiles ? window.size : 1);
    window.dilation = axis_integer(layer, "dilation", axis, axes, 1);
    window =
        padded(layer, for_axis(layer.keys.find("padding"), axis, axes), image[axis + 2], window);
    const bool rounds_up = flag(layer, "round_up");
    result.push_back(rounds_up ? pad_to_round_up(image[axis + 2], window) : window);
  }
  return result;
}

TensorId convolve(const TraceLayer& layer, int64_t filters, int64_t groups,
                  std::vector<Window> taps, ConvolutionForm form = ConvolutionForm::Forward) {
  const int64_t features = image_shape(layer)[1];
  require(groups > 0 && features % groups == 0 && filters % groups == 0,
          "layer '{}': {} groups must divide both the {} input features and the {} filters",
          layer.name, groups, features, filters);
  Shape filter = form == ConvolutionForm::Forward ? Shape{filters, features / groups}
                                                  : Shape{features, filters / groups};
  for (const Window& window : taps) {
    filter.push_back(window.size);
  }
  const TensorId out = builder(layer).convolution(
      layer.name, input(layer), weights(layer, "weights", filter), std::move(taps), groups, form);
  return with_bias(layer, out, 1);
}

TensorId add_conv(const TraceLayer& layer) {
  const int64_t filters = size(layer, "filters");
  return convolve(layer, filters, integer(layer, "groups", 1), windows(layer));
}

TensorId add_depthwise(const TraceLayer& layer) {
  const int64_t features = image_shape(layer)[1];
  const int64_t filters = checked_mul(features, integer(layer, "multiplier", 1));
  return convolve(layer, filters, features, windows(layer));
}

TensorId add_conv_transpose(const TraceLayer& layer) {
  const int64_t filters = size(layer, "filters");
  std::vector<Window> taps = windows(layer);
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    const YamlNode* padding = for_axis(layer.keys.find("padding"), axis, taps.size());
    if (padding != nullptr && padding->is_scalar() &&
        equal_ignoring_case(padding->text(), "same")) {
      padding->fail("a transposed convolution takes numbers, with output_padding if need be");
    }
    taps[axis] =
        transposed_window(taps[axis], axis_integer(layer, "output_padding", axis, taps.size(), 0));
  }
  return convolve(layer, filters, integer(layer, "groups", 1), std::move(taps),
                  ConvolutionForm::Transposed);
}

TensorId add_pool(const TraceLayer& layer) {
  return builder(layer).pool(layer.name, opcode_named(layer.kind), input(layer),
                             windows(layer, true));
}

TensorId add_global_avg_pool(const TraceLayer& layer) {
  Shape axes(image_shape(layer).size() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return builder(layer).reduce(layer.name, Opcode::ReduceMean, input(layer), axes,
                               flag(layer, "keep"));
}

TensorId add_batch_norm(const TraceLayer& layer) {
  return builder(layer).batch_norm(layer.name, input(layer));
}

}  // namespace

std::vector<LayerKind> image_kinds() {
  std::vector<LayerKind> kinds{
      {"conv",
       {"filters", "kernel", "stride", "padding", "dilation", "groups", "bias", "weight_type"},
       add_conv},
      {"depthwise",
       {"kernel", "multiplier", "stride", "padding", "dilation", "bias", "weight_type"},
       add_depthwise},
      {"conv_transpose",
       {"filters", "kernel", "stride", "padding", "output_padding", "dilation", "groups", "bias",
        "weight_type"},
       add_conv_transpose},
      {"global_avg_pool", {"keep"}, add_global_avg_pool},
      {"batch_norm", {}, add_batch_norm},
  };
  for (const OpcodeInfo& row : workload_opcodes()) {
    if (row.kind == OpKind::Pooling) {
      kinds.push_back(
          {row.name, {"kernel", "stride", "padding", "dilation", "round_up"}, add_pool});
    }
  }
  return kinds;
}

}  // namespace tpusim::trace
