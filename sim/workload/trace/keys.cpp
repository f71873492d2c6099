#include "sim/workload/trace/layers.h"

namespace tpusim::trace {

GraphBuilder& builder(const TraceLayer& layer) { return layer.scope->trace->builder; }

int64_t integer(const TraceLayer& layer, std::string_view key, int64_t otherwise) {
  const YamlNode* node = layer.keys.find(key);
  return node == nullptr ? otherwise : layer.scope->integer(*node);
}

bool flag(const TraceLayer& layer, std::string_view key) { return integer(layer, key, 0) != 0; }

int64_t size(const TraceLayer& layer, std::string_view key) {
  const int64_t value = layer.scope->integer(layer.keys.at(key));
  require(value > 0, "layer '{}': {} is {}; it must be at least 1", layer.name, key, value);
  return value;
}

int64_t size(const TraceLayer& layer, std::string_view key, int64_t otherwise) {
  return layer.keys.find(key) == nullptr ? otherwise : size(layer, key);
}

Shape list(const TraceLayer& layer, std::string_view key) {
  return layer.scope->integers(layer.keys.at(key));
}

const std::vector<TensorId>& inputs(const TraceLayer& layer, size_t count) {
  require(layer.inputs.size() == count, "layer '{}' takes {} input(s), not {}; {}", layer.name,
          count, layer.inputs.size(), "name them with 'from', or give a shape with 'input'");
  return layer.inputs;
}

TensorId input(const TraceLayer& layer) { return inputs(layer, 1)[0]; }

Shape input_shape(const TraceLayer& layer) { return builder(layer).shape(input(layer)); }

TensorId weights(const TraceLayer& layer, const std::string& role, Shape shape,
                 std::optional<DataType> type) {
  const DataType otherwise = type.value_or(builder(layer).tensor(input(layer)).type);
  const std::string name = layer.name + "/" + role;
  const TensorId id = builder(layer).parameter(
      name, std::move(shape), data_type(layer.keys.find("weight_type"), otherwise));
  if (role == "weights") {
    layer.scope->name_tensor(name.substr(layer.scope->prefix.size()), id);
  }
  return id;
}

TensorId with_bias(const TraceLayer& layer, TensorId x, int64_t axis) {
  return flag(layer, "bias") ? builder(layer).bias(layer.name, x, axis) : x;
}

}  // namespace tpusim::trace
