
// yaml-cpp buffers everything inside brackets before it reports any event: a list of 16 MiB takes
// it 10 s and 2 GiB. So a file that is clearly over a limit is refused from its punctuation alone.
#include <fmt/core.h>

#include <algorithm>

#include "sim/support/error.h"
#include "sim/support/yaml.h"

namespace tpusim {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\n'; }

struct Scan {
  std::string_view text;
  size_t at = 0;
  size_t depth = 0;
  int64_t values = 0;
  /// Whether the next word begins a value.
  bool between_values = true;
  /// Whether a key at this position would also begin a map, as in "- key: value".
  bool in_new_item = false;

  [[nodiscard]] char next() const { return at + 1 < text.size() ? text[at + 1] : '\n'; }

  void skip_until(std::string_view ends) {
    at = std::min(text.find_first_of(ends, at), text.size()) - 1;
  }

  void skip_quoted(char mark) {
    for (++at; at < text.size() && text[at] != mark; ++at) {
      at += mark == '"' && text[at] == '\\' ? 1 : 0;
    }
  }

  /// Consumes a punctuation character. Returns false if the character is part of a word instead.
  bool take_punctuation(char c) {
    if ((c == '[' || c == '{') && (between_values || depth > 0)) {
      ++depth;
      ++values;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    } else if (c == ':' && is_blank(next())) {
      values += int{in_new_item} + int{next() == '\n'};
    } else if (c != '\n' && (c != ',' || depth == 0)) {
      return false;
    }
    between_values = true;
    in_new_item = false;
    return true;
  }

  void begin_value(char c) {
    if (c == '-' && is_blank(next())) {
      values += int{in_new_item || next() == '\n'};
      in_new_item = true;
    } else if (c == '&' || c == '!') {
      skip_until(" \t\n,[]{}");
    } else {
      ++values;
      between_values = false;
      if (c == '"' || c == '\'') {
        skip_quoted(c);
      }
    }
  }

  void step() {
    const char c = text[at];
    if (c == '#' && (at == 0 || is_blank(text[at - 1]))) {
      skip_until("\n");
    } else if (!take_punctuation(c) && between_values && !is_blank(c)) {
      begin_value(c);
    }
    ++at;
  }
};

}  // namespace

std::string yaml_too_deep() {
  return fmt::format("the nesting exceeds the limit of {} levels", kMaxYamlDepth);
}

std::string yaml_too_many_values() {
  return fmt::format("with aliases expanded, the file exceeds the limit of {} values",
                     kMaxYamlNodes);
}

void check_yaml_size(std::string_view text, const std::string& file) {
  for (Scan scan{text}; scan.at < text.size();) {
    scan.step();
    if (scan.depth > kMaxYamlDepth || scan.values > kMaxYamlNodes) {
      const auto line = 1 + std::ranges::count(text.substr(0, scan.at), '\n');
      throw InputError(fmt::format("{}:{}", file, line),
                       scan.depth > kMaxYamlDepth ? yaml_too_deep() : yaml_too_many_values());
    }
  }
}

}  // namespace tpusim
