// The kinds of layer that a trace can have.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/workload/trace/scope.h"

namespace tpusim::trace {

/// The keys of a layer as written: none, a map, or a bare value that stands for `main_key`.
struct LayerKeys {
  const YamlNode* value = nullptr;
  std::string_view main_key;

  [[nodiscard]] const YamlNode* find(std::string_view key) const;
  /// Throws if the key is missing.
  [[nodiscard]] const YamlNode& at(std::string_view key) const;
};

/// One layer, about to be added to the graph.
struct TraceLayer {
  std::string_view kind;
  std::string name;
  LayerKeys keys;
  const Scope* scope;
  std::vector<TensorId> inputs;
};

struct LayerKind {
  std::string_view name;
  /// The keys of this kind, besides those that every layer has. A bare value stands for the first
  /// key.
  std::vector<std::string_view> keys;
  TensorId (*add)(const TraceLayer& layer);
};

std::span<const LayerKind> layer_kinds();

GraphBuilder& builder(const TraceLayer& layer);

int64_t integer(const TraceLayer& layer, std::string_view key, int64_t otherwise);
/// The value of a boolean key, which is false if the key is absent.
bool flag(const TraceLayer& layer, std::string_view key);
/// The value of a key that must be at least 1. The key is required unless a default is given.
int64_t size(const TraceLayer& layer, std::string_view key);
int64_t size(const TraceLayer& layer, std::string_view key, int64_t otherwise);
Shape list(const TraceLayer& layer, std::string_view key);

/// The layer's inputs. Throws InputError unless there are exactly `count`.
const std::vector<TensorId>& inputs(const TraceLayer& layer, size_t count);
TensorId input(const TraceLayer& layer);
Shape input_shape(const TraceLayer& layer);

/// Adds a parameter named `LAYER/role`; later layers may read `LAYER/weights`. Its type is the
/// layer's `weight_type` if it has one, otherwise `type`, and otherwise the type of the layer's
/// input.
TensorId weights(const TraceLayer& layer, const std::string& role, Shape shape,
                 std::optional<DataType> type = {});
TensorId with_bias(const TraceLayer& layer, TensorId x, int64_t axis);

std::vector<LayerKind> image_kinds();
std::vector<LayerKind> transformer_kinds();

}  // namespace tpusim::trace
