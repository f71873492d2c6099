// A read-only YAML (or JSON) tree whose nodes know where they were written.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/support/text.h"

namespace tpusim {

inline constexpr size_t kMaxYamlDepth = 64;
/// The limit on the values in a file, counted as if every alias were written out.
inline constexpr int64_t kMaxYamlNodes = 2'000'000;

/// A node of the tree. Copies are cheap, and may outlive the root. Reading a node as the wrong type
/// throws InputError with the node's place.
class YamlNode {
 public:
  enum class Kind : uint8_t { Null, Scalar, List, Map };

  [[nodiscard]] bool is_null() const { return kind_ == Kind::Null; }
  [[nodiscard]] bool is_scalar() const { return kind_ == Kind::Scalar; }
  [[nodiscard]] bool is_list() const { return kind_ == Kind::List; }
  [[nodiscard]] bool is_map() const { return kind_ == Kind::Map; }

  /// The key that holds this node, as written; for an item of a list, the list's key.
  [[nodiscard]] const std::string& key() const;
  [[nodiscard]] const std::string& file() const { return *file_; }
  /// "file:line". For a value in a map, the line is that of its key.
  [[nodiscard]] std::string place() const;
  /// Throws InputError: "file:line: key: problem".
  [[noreturn]] void fail(const std::string& problem) const;

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] int64_t integer(int64_t min = -kMaxInteger, int64_t max = kMaxInteger) const;
  [[nodiscard]] double real() const;
  [[nodiscard]] bool boolean() const;
  /// The position of the text among `names`, ignoring case.
  [[nodiscard]] size_t choice(Names names) const;

  /// The items of a list.
  [[nodiscard]] std::span<const YamlNode> items() const;
  /// The values of a map, in the file's order. Each knows its key().
  [[nodiscard]] std::span<const YamlNode> entries() const;

  /// A map's value for a keyword, ignoring case; nullptr if there is none.
  [[nodiscard]] const YamlNode* find(std::string_view keyword) const;
  /// Like find(), but throws InputError if the keyword is missing.
  [[nodiscard]] const YamlNode& at(std::string_view keyword) const;
  /// Refuses a map that has a key outside `valid`, and suggests the nearest valid key.
  void check_keys(Names valid) const;
  void check_keys(std::initializer_list<std::string_view> valid) const;

 private:
  friend class YamlBuilder;
  using Text = std::shared_ptr<const std::string>;

  void expect(Kind kind) const;
  [[nodiscard]] std::string place_and_key() const;

  Kind kind_ = Kind::Null;
  int line_ = 1;
  Text file_;
  Text key_;
  Text text_;
  std::shared_ptr<const std::vector<YamlNode>> children_;
};

/// Parses one document; `file` names it in messages. Anchors, aliases and `<<` merges work. Bad
/// syntax, duplicate keys, tags, further documents and passing a limit throw InputError.
YamlNode parse_yaml(std::string_view text, const std::string& file);

/// Parses JSON. It also accepts NaN and Infinity, which Python writes, and comments and trailing
/// commas, which people add.
YamlNode parse_json(const std::string& text, const std::string& file);

YamlNode read_yaml_file(const std::string& path);

/// The text as a YAML scalar that reads back the same: in quotes only where it needs them.
std::string yaml_scalar(std::string_view text);

/// Refuses a file whose optional `format` key is above `newest`.
void check_format(const YamlNode& root, int64_t newest);

/// A quick check before parsing. Throws InputError if the brackets nest too deep or there are too
/// many values. The parser later counts exactly, including indentation and aliases.
void check_yaml_size(std::string_view text, const std::string& file);

/// The error messages for the two limits.
std::string yaml_too_deep();
std::string yaml_too_many_values();

}  // namespace tpusim
