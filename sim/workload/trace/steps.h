// What an item in a trace's list of layers may name, and the keys that each takes.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "sim/workload/trace/layers.h"

namespace tpusim::trace {

/// The keys of a block's body, and so of the top level.
inline constexpr auto kBodyKeys =
    std::to_array<std::string_view>({"vars", "inputs", "parameters", "constants", "layers"});

std::vector<std::string_view> joined(std::vector<std::string_view> keys, Names more);

/// The entries of an optional map.
std::span<const YamlNode> section(const YamlNode& owner, std::string_view key);

/// A kind of layer, a named block, or with neither, a `block` written in place.
struct Callee {
  const LayerKind* kind = nullptr;
  const YamlNode* block = nullptr;
  std::string_view main_key;
  std::vector<std::string_view> keys;
};

/// One item of a list of layers.
struct Step {
  std::string_view kind;
  const Callee* callee;
  LayerKeys keys;
};

class StepParser {
 public:
  /// Knows the kinds of layer, and the `blocks` of this trace, which must outlive it.
  explicit StepParser(const YamlNode& root);

  /// `node` is a bare kind, or else the entry `kind: keys`.
  [[nodiscard]] Step parse(const YamlNode& node, bool is_bare) const;

 private:
  void add(std::string_view name, Callee callee);

  std::vector<std::string_view> names_;
  std::vector<Callee> callees_;
};

}  // namespace tpusim::trace
