// The keys of a config.json, which leaves out those that have their family's default.
#pragma once

#include <string>
#include <string_view>

#include "sim/graph/graph.h"
#include "sim/support/yaml.h"

namespace tpusim::huggingface {

/// A key that is absent takes the default. A flag that is null is false, and a size that is null is
/// refused, as transformers cannot build such a model.
struct ModelConfig {
  const YamlNode& root;

  /// Nothing if it is absent or null.
  [[nodiscard]] const YamlNode* find(std::string_view key) const;
  /// Whether the file says null, which for some keys differs from saying nothing.
  [[nodiscard]] bool is_null(std::string_view key) const;

  /// The name that all families share if the file has it, since that overrides the family's own.
  [[nodiscard]] std::string_view alias(std::string_view common, std::string_view own) const;

  [[nodiscard]] int64_t size(std::string_view key, int64_t otherwise) const;
  /// For a key that may be null.
  [[nodiscard]] int64_t optional_size(std::string_view key, int64_t otherwise) const;
  /// From 0 up, and may be null.
  [[nodiscard]] int64_t count(std::string_view key, int64_t otherwise) const;
  [[nodiscard]] size_t depth(std::string_view key, int64_t otherwise) const;
  /// A height and a width, or one number for both.
  [[nodiscard]] Shape extent(std::string_view key, int64_t otherwise) const;
  [[nodiscard]] bool flag(std::string_view key, bool otherwise) const;
  [[nodiscard]] Opcode activation(std::string_view key, Opcode otherwise) const;
};

}  // namespace tpusim::huggingface
