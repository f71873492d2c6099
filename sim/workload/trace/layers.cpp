#include "sim/workload/trace/layers.h"

#include "sim/graph/shapes.h"
#include "sim/workload/common/matmul.h"

namespace tpusim::trace {
namespace {

TensorId add_dense(const TraceLayer& layer) {
  const Shape shape = input_shape(layer);
  const int64_t depth = shape[static_cast<size_t>(resolve_axis(-1, shape))];
  const TensorId matrix = weights(layer, "weights", {depth, size(layer, "features")});
  return with_bias(layer, builder(layer).matmul(layer.name, input(layer), matrix), -1);
}

TensorId add_matmul(const TraceLayer& layer) {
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

TensorId add_einsum(const TraceLayer& layer) {
  const std::vector<TensorId>& operands = inputs(layer, 2);
  return builder(layer).einsum(layer.name, operands[0], operands[1],
                               parse_equation(layer.keys.at("equation").text()));
}

TensorId add_elementwise(const TraceLayer& layer) {
  const bool has_axis = layer.keys.find("axis") != nullptr;
  return builder(layer).elementwise(
      layer.name, opcode_named(layer.kind), layer.inputs,
      has_axis ? std::optional(integer(layer, "axis", 0)) : std::nullopt);
}

TensorId add_reduction(const TraceLayer& layer) {
  return builder(layer).reduce(layer.name, opcode_named(layer.kind), input(layer),
                               list(layer, "axes"), flag(layer, "keep"));
}

/// `Scale` and `Shift` say whether the layer learns a scale and a shift, unless its keys say
/// otherwise.
template <bool Scale, bool Shift>
TensorId add_normalization(const TraceLayer& layer) {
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
  return builder(layer).normalize(layer.name, opcode_named(layer.kind), std::move(operands), axes);
}

TensorId add_reshape(const TraceLayer& layer) {
  return builder(layer).reshape(layer.name, input(layer), list(layer, "shape"));
}

TensorId add_flatten(const TraceLayer& layer) {
  Shape shape = input_shape(layer);
  shape.resize(static_cast<size_t>(resolve_axis(integer(layer, "axis", 1), shape)));
  shape.push_back(-1);
  return builder(layer).reshape(layer.name, input(layer), shape);
}

TensorId add_transpose(const TraceLayer& layer) {
  return builder(layer).transpose(layer.name, input(layer), list(layer, "order"));
}

TensorId add_concat(const TraceLayer& layer) {
  return builder(layer).concat(layer.name, layer.inputs, integer(layer, "axis", 1));
}

TensorId add_slice(const TraceLayer& layer) {
  return builder(layer).slice(layer.name, input(layer), list(layer, "shape"));
}

TensorId add_embedding(const TraceLayer& layer) {
  const TensorId indices = input(layer);
  const TensorId table = weights(layer, "weights", {size(layer, "rows"), size(layer, "features")},
                                 layer.scope->trace->type);
  return builder(layer).gather(layer.name, table, indices);
}

TensorId add_gather(const TraceLayer& layer) {
  const std::vector<TensorId>& operands = inputs(layer, 2);
  return builder(layer).gather(layer.name, operands[0], operands[1], integer(layer, "axis", 0));
}

TensorId add_scatter(const TraceLayer& layer) {
  const std::vector<TensorId>& operands = inputs(layer, 2);
  return builder(layer).scatter(layer.name, operands[0], operands[1], list(layer, "shape"),
                                integer(layer, "axis", 0));
}

std::vector<LayerKind> make_kinds() {
  std::vector<LayerKind> kinds{
      {"dense", {"features", "bias", "weight_type"}, add_dense},
      {"matmul", {"with", "m", "n", "k"}, add_matmul},
      {"einsum", {"equation", "with"}, add_einsum},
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
  for (const OpcodeInfo& row : workload_opcodes()) {
    if (row.kind == OpKind::Elementwise) {
      kinds.push_back({row.name, {"with", "axis"}, add_elementwise});
    } else if (row.kind == OpKind::Reduction) {
      kinds.push_back({row.name, {"axes", "keep"}, add_reduction});
    }
  }
  for (const auto& family : {image_kinds(), transformer_kinds()}) {
    kinds.insert(kinds.end(), family.begin(), family.end());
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

}  // namespace tpusim::trace
