#include "sim/workload/trace_layers.h"

#include <algorithm>
#include <numeric>

#include "models/numerics/integer.h"
#include "sim/workload/functions.h"
#include "sim/workload/readers.h"
#include "sim/workload/shapes.h"

namespace tpusim {
namespace {

GraphBuilder& builder(const Layer& layer) { return layer.scope->trace->builder; }

int64_t integer(const Layer& layer, std::string_view key, int64_t otherwise) {
  const YamlNode* node = layer.keys.find(key);
  return node == nullptr ? otherwise : layer.scope->integer(*node);
}

int64_t size(const Layer& layer, std::string_view key) {
  const int64_t value = layer.scope->integer(layer.keys.at(key));
  require(value > 0, "layer '{}': {} is {}; it must be at least 1", layer.name, key, value);
  return value;
}

Shape list(const Layer& layer, std::string_view key) {
  return layer.scope->integers(layer.keys.at(key));
}

const std::vector<TensorId>& inputs(const Layer& layer, size_t count) {
  require(layer.inputs.size() == count, "layer '{}' takes {} input(s), not {}; {}", layer.name,
          count, layer.inputs.size(), "name them with 'from', or give a shape with 'input'");
  return layer.inputs;
}

TensorId input(const Layer& layer) { return inputs(layer, 1)[0]; }

Shape input_shape(const Layer& layer) { return builder(layer).shape(input(layer)); }

TensorId weights(const Layer& layer, const std::string& role, Shape shape) {
  const DataType type = builder(layer).tensor(layer.inputs[0]).type;
  return builder(layer).parameter(layer.name + "/" + role, std::move(shape),
                                  data_type(layer.keys.find("weight_type"), type));
}

TensorId with_bias(const Layer& layer, TensorId x, int64_t axis) {
  return integer(layer, "bias", 0) != 0 ? builder(layer).bias(layer.name, x, axis) : x;
}

/// A key holds one value for all the spatial axes, or a list with one for each.
const YamlNode* for_axis(const YamlNode* node, size_t axis, size_t axes) {
  if (node == nullptr || !node->is_list()) {
    return node;
  }
  if (node->items().size() != axes) {
    node->fail(fmt::format("give one value, or a list of {}: one for each spatial axis", axes));
  }
  return &node->items()[axis];
}

int64_t axis_integer(const Layer& layer, std::string_view key, size_t axis, size_t axes,
                     int64_t otherwise) {
  const YamlNode* node = for_axis(layer.keys.find(key), axis, axes);
  return node == nullptr ? otherwise : layer.scope->integer(*node);
}

Window padded(const Layer& layer, const YamlNode* padding, int64_t input_size, Window window) {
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

Shape image_shape(const Layer& layer) {
  Shape image = input_shape(layer);
  require(image.size() > 2, "layer '{}': the input is {}; it must be [batch, features, spatial...]",
          layer.name, format_shape(image));
  return image;
}

/// `tiles` makes the stride default to the window's size rather than to 1.
std::vector<Window> windows(const Layer& layer, bool tiles = false) {
  const Shape image = image_shape(layer);
  const size_t axes = image.size() - 2;
  std::vector<Window> result;
  for (size_t axis = 0; axis < axes; ++axis) {
    Window window{.size = layer.scope->integer(*for_axis(&layer.keys.at("kernel"), axis, axes))};
    window.stride = axis_integer(layer, "stride", axis, axes, tiles ? window.size : 1);
    window.dilation = axis_integer(layer, "dilation", axis, axes, 1);
    window =
        padded(layer, for_axis(layer.keys.find("padding"), axis, axes), image[axis + 2], window);
    const bool rounds_up = integer(layer, "round_up", 0) != 0;
    result.push_back(rounds_up ? pad_to_round_up(image[axis + 2], window) : window);
  }
  return result;
}

TensorId convolve(const Layer& layer, int64_t filters, int64_t groups, std::vector<Window> taps,
                  ConvolutionForm form = ConvolutionForm::Forward) {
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

TensorId add_conv(const Layer& layer) {
  const int64_t filters = size(layer, "filters");
  return convolve(layer, filters, integer(layer, "groups", 1), windows(layer));
}

TensorId add_depthwise(const Layer& layer) {
  const int64_t features = image_shape(layer)[1];
  const int64_t filters = checked_mul(features, integer(layer, "multiplier", 1));
  return convolve(layer, filters, features, windows(layer));
}

TensorId add_conv_transpose(const Layer& layer) {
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

TensorId add_dense(const Layer& layer) {
  const Shape shape = input_shape(layer);
  const int64_t depth = shape[static_cast<size_t>(resolve_axis(-1, shape))];
  const TensorId matrix = weights(layer, "weights", {depth, size(layer, "features")});
  return with_bias(layer, builder(layer).matmul(layer.name, input(layer), matrix), -1);
}

TensorId add_matmul(const Layer& layer) {
  const auto has = [&](std::string_view key) { return layer.keys.find(key) != nullptr; };
  if (!has("m") && !has("n") && !has("k")) {
    const std::vector<TensorId>& operands = inputs(layer, 2);
    return builder(layer).matmul(layer.name, operands[0], operands[1]);
  }
  require(!has("from") && !has("with") && !has("input"),
          "layer '{}': give either m, n and k or the inputs, not both", layer.name);
  return add_standalone_matmul(builder(layer), layer.name,
                               {size(layer, "m"), size(layer, "n"), size(layer, "k")},
                               data_type(layer.keys.find("type"), layer.scope->trace->type));
}

TensorId add_einsum(const Layer& layer) {
  const std::vector<TensorId>& operands = inputs(layer, 2);
  return builder(layer).einsum(layer.name, operands[0], operands[1],
                               parse_equation(layer.keys.at("equation").text()));
}

TensorId add_elementwise(const Layer& layer) {
  const bool has_axis = layer.keys.find("axis") != nullptr;
  return builder(layer).elementwise(
      layer.name, std::string(layer.kind), layer.inputs,
      has_axis ? std::optional(integer(layer, "axis", 0)) : std::nullopt);
}

TensorId add_reduction(const Layer& layer) {
  return builder(layer).reduce(layer.name, std::string(layer.kind), input(layer),
                               list(layer, "axes"), integer(layer, "keep", 0) != 0);
}

TensorId add_pool(const Layer& layer) {
  return builder(layer).pool(layer.name, std::string(layer.kind), input(layer),
                             windows(layer, true));
}

TensorId add_global_avg_pool(const Layer& layer) {
  Shape axes(image_shape(layer).size() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return builder(layer).reduce(layer.name, "reduce_mean", input(layer), axes,
                               integer(layer, "keep", 0) != 0);
}

TensorId add_batch_norm(const Layer& layer) {
  return builder(layer).batch_norm(layer.name, input(layer));
}

/// The parameters are what the layer learns unless its keys say otherwise.
template <bool Scale, bool Shift>
TensorId add_normalization(const Layer& layer) {
  const Shape shape = input_shape(layer);
  const Shape axes = layer.keys.find("axes") == nullptr ? Shape{-1} : list(layer, "axes");
  Shape learned;
  for (const int axis : resolve_axes(axes, shape)) {
    learned.push_back(shape[static_cast<size_t>(axis)]);
  }
  std::vector<TensorId> operands = layer.inputs;
  for (const auto& [role, by_default] : {std::pair{"scale", Scale}, {"shift", Shift}}) {
    if (integer(layer, role, by_default) != 0) {
      operands.push_back(weights(layer, role, learned));
    }
  }
  return builder(layer).normalize(layer.name, std::string(layer.kind), std::move(operands), axes);
}

TensorId add_reshape(const Layer& layer) {
  return builder(layer).reshape(layer.name, input(layer), list(layer, "shape"));
}

TensorId add_flatten(const Layer& layer) {
  Shape shape = input_shape(layer);
  shape.resize(static_cast<size_t>(resolve_axis(integer(layer, "axis", 1), shape)));
  shape.push_back(-1);
  return builder(layer).reshape(layer.name, input(layer), shape);
}

TensorId add_transpose(const Layer& layer) {
  return builder(layer).transpose(layer.name, input(layer), list(layer, "order"));
}

TensorId add_concat(const Layer& layer) {
  return builder(layer).concat(layer.name, layer.inputs, integer(layer, "axis", 1));
}

TensorId add_slice(const Layer& layer) {
  return builder(layer).slice(layer.name, input(layer), list(layer, "shape"));
}

TensorId add_embedding(const Layer& layer) {
  const TensorId indices = input(layer);
  const TensorId table = builder(layer).parameter(
      layer.name + "/weights", {size(layer, "rows"), size(layer, "features")},
      data_type(layer.keys.find("weight_type"), layer.scope->trace->type));
  return builder(layer).gather(layer.name, table, indices);
}

TensorId add_gather(const Layer& layer) {
  const std::vector<TensorId>& operands = inputs(layer, 2);
  return builder(layer).gather(layer.name, operands[0], operands[1], integer(layer, "axis", 0));
}

TensorId add_scatter(const Layer& layer) {
  const std::vector<TensorId>& operands = inputs(layer, 2);
  return builder(layer).scatter(layer.name, operands[0], operands[1], list(layer, "shape"),
                                integer(layer, "axis", 0));
}

std::vector<LayerKind> make_kinds() {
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
      {"dense", {"features", "bias", "weight_type"}, add_dense},
      {"matmul", {"with", "m", "n", "k"}, add_matmul},
      {"einsum", {"equation", "with"}, add_einsum},
      {"global_avg_pool", {"keep"}, add_global_avg_pool},
      {"batch_norm", {}, add_batch_norm},
      {"layer_norm", {"axes", "scale", "shift"}, add_normalization<true, true>},
      {"rms_norm", {"axes", "scale", "shift"}, add_normalization<true, false>},
      {"softmax", {"axes"}, add_normalization<false, false>},
      {"reshape", {"shape"}, add_reshape},
      {"flatten", {"axis"}, add_flatten},
      {"transpose", {"order"}, add_transpose},
      {"concat", {"with", "axis"}, add_concat},
      {"slice", {"shape"}, add_slice},
      {"embedding", {"rows", "features", "weight_type"}, add_embedding},
      {"gather", {"with", "axis"}, add_gather},
      {"scatter_add", {"shape", "with", "axis"}, add_scatter},
  };
  for (const Function& function : all_functions()) {
    if (function.kind == OpKind::Elementwise) {
      kinds.push_back({function.name, {"with", "axis"}, add_elementwise});
    } else if (function.kind == OpKind::Reduction) {
      kinds.push_back({function.name, {"axes", "keep"}, add_reduction});
    } else if (function.kind == OpKind::Pooling) {
      kinds.push_back(
          {function.name, {"kernel", "stride", "padding", "dilation", "round_up"}, add_pool});
    }
  }
  return kinds;
}

}  // namespace

const YamlNode* LayerKeys::find(std::string_view key) const {
  if (value == nullptr) {
    return nullptr;
  }
  if (value->is_map()) {
    return value->find(key);
  }
  return key == main_key ? value : nullptr;
}

const YamlNode& LayerKeys::at(std::string_view key) const {
  const YamlNode* node = find(key);
  if (node == nullptr) {
    refuse("the key '{}' is missing; add it", key);
  }
  return *node;
}

std::span<const LayerKind> layer_kinds() {
  static const std::vector<LayerKind> kinds = make_kinds();
  return kinds;
}

}  // namespace tpusim
