#include "sim/support/yaml.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/base/enum_array.h"
#include "sim/support/error.h"

namespace tpusim {

const std::string& YamlNode::key() const {
  static const std::string none;
  return key_ ? *key_ : none;
}

std::string YamlNode::place() const { return fmt::format("{}:{}", file_ ? *file_ : "", line_); }

std::string YamlNode::place_and_key() const {
  if (key().empty()) {
    return place();
  }
  const std::string quoted = quote(key());
  return place() + ": " + quoted.substr(1, quoted.size() - 2);
}

void YamlNode::fail(const std::string& problem) const {
  throw InputError(place_and_key(), problem);
}

void YamlNode::expect(Kind kind) const {
  static constexpr EnumArray<Kind, std::string_view, 4> kKinds{
      {"nothing", "a single value", "a list", "a map of 'key: value' pairs"}};
  if (kind_ != kind) {
    fail(fmt::format("expected {}, but found {}", kKinds[kind],
                     is_scalar() ? quote(*text_) : kKinds[kind_]));
  }
}

const std::string& YamlNode::text() const {
  expect(Kind::Scalar);
  return *text_;
}

int64_t YamlNode::integer(int64_t min, int64_t max) const {
  return parse_integer(text(), place_and_key(), min, max);
}

double YamlNode::real() const { return parse_real(text(), place_and_key()); }

bool YamlNode::boolean() const { return parse_bool(text(), place_and_key()); }

size_t YamlNode::choice(Names names) const {
  return parse_choice(text(), names, "value", place_and_key());
}

std::span<const YamlNode> YamlNode::items() const {
  expect(Kind::List);
  return *children_;
}

std::span<const YamlNode> YamlNode::entries() const {
  expect(Kind::Map);
  return *children_;
}

const YamlNode* YamlNode::find(std::string_view keyword) const {
  for (const YamlNode& entry : entries()) {
    if (equal_ignoring_case(entry.key(), keyword)) {
      return &entry;
    }
  }
  return nullptr;
}

const YamlNode& YamlNode::at(std::string_view keyword) const {
  const YamlNode* entry = find(keyword);
  if (entry == nullptr) {
    fail(fmt::format("the key '{}' is missing; add it", keyword));
  }
  return *entry;
}

void YamlNode::check_keys(Names valid) const {
  for (const YamlNode& entry : entries()) {
    if (!find_name(entry.key(), valid)) {
      throw InputError(entry.place(), unknown_name("key", entry.key(), valid));
    }
  }
}

void YamlNode::check_keys(std::initializer_list<std::string_view> valid) const {
  check_keys(Names(valid.begin(), valid.size()));
}

std::string yaml_scalar(std::string_view text) {
  const auto is_word = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  };
  const auto is_plain = [&](char c) {
    return is_word(c) || std::string_view(" ./-+()").find(c) != std::string_view::npos;
  };
  if (!text.empty() && is_word(text.front()) && text.back() != ' ' &&
      std::all_of(text.begin(), text.end(), is_plain) && !equal_ignoring_case(text, "null")) {
    return std::string(text);
  }
  std::string result = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') {
      result += '\\';
    }
    result += byte < 0x20 || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + '"';
}

void check_format(const YamlNode& root, int64_t newest) {
  const YamlNode* format = root.find("format");
  if (format != nullptr && format->integer(1) > newest) {
    throw InputError(format->place(),
                     fmt::format("format {} is newer than format {}, the newest that this tpusim "
                                 "reads; upgrade tpusim",
                                 format->integer(), newest));
  }
}

}  // namespace tpusim
