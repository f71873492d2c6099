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
  /// Beside those that every layer has. A bare value stands for the first.
  std::vector<std::string_view> keys;
  TensorId (*add)(const TraceLayer& layer);
};

std::span<const LayerKind> layer_kinds();

}  // namespace tpusim::trace
