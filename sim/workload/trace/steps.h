// Parses the items of a trace's list of layers: the kind of layer or the block that an item names,
// and the keys that the item may have.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "sim/workload/trace/layers.h"

namespace tpusim::trace {

/// The keys of a block's body, which the top level takes too.
inline constexpr auto kBodyKeys =
    std::to_array<std::string_view>({"vars", "inputs", "parameters", "constants", "layers"});

std::vector<std::string_view> joined(std::vector<std::string_view> keys, Names more);

/// The entries of an optional map.
std::span<const YamlNode> section(const YamlNode& owner, std::string_view key);

/// What a step calls: a kind of layer, a named block, or, if both pointers are null, an inline
/// `block`.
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
  /// The parser knows the built-in kinds of layer and the `blocks` of `root`. `root` must outlive
  /// the parser.
  explicit StepParser(const YamlNode& root);

  /// Parses one item. If `is_bare`, `node` is only the name of a kind; otherwise it is the entry
  /// `kind: keys`.
  [[nodiscard]] Step parse(const YamlNode& node, bool is_bare) const;

 private:
  void add(std::string_view name, Callee callee);

  std::vector<std::string_view> names_;
  std::vector<Callee> callees_;
};

}  // namespace tpusim::trace
