// Reads the keys of a config.json. Such a file omits the keys that have their family's default
// value.
#pragma once

#include <string>
#include <string_view>

#include "sim/graph/graph.h"
#include "sim/support/yaml.h"

namespace tpusim::huggingface {

/// An absent key takes its default. A null flag is false, and a null size is refused, since
/// transformers cannot build such a model.
struct ModelConfig {
  const YamlNode& root;

  /// The key's value, or null if the key is absent or null.
  [[nodiscard]] const YamlNode* find(std::string_view key) const;
  /// Whether the key is explicitly null, which for some keys differs from being absent.
  [[nodiscard]] bool is_null(std::string_view key) const;

  /// Chooses between two names of one key. Returns `common`, the name that all families accept, if
  /// the file has that key, since it overrides the family's own name. Otherwise returns `own`.
  [[nodiscard]] std::string_view alias(std::string_view common, std::string_view own) const;

  [[nodiscard]] int64_t size(std::string_view key, int64_t otherwise) const;
  /// Like size(), for a key that may be null.
  [[nodiscard]] int64_t optional_size(std::string_view key, int64_t otherwise) const;
  /// Like optional_size(), but the value may be 0.
  [[nodiscard]] int64_t count(std::string_view key, int64_t otherwise) const;
  [[nodiscard]] size_t depth(std::string_view key, int64_t otherwise) const;
  /// A height and a width, or one number for both.
  [[nodiscard]] Shape extent(std::string_view key, int64_t otherwise) const;
  [[nodiscard]] bool flag(std::string_view key, bool otherwise) const;
  [[nodiscard]] Opcode activation(std::string_view key, Opcode otherwise) const;
};

}  // namespace tpusim::huggingface
