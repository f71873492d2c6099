#include "sim/workload/xla/text/scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim::xla {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         std::string_view("_.$#-+").find(c) != std::string_view::npos;
}

}  // namespace

void Scanner::skip_space() {
  while (at_ < text_.size()) {
    const std::string_view rest = text_.substr(at_);
    if (rest.starts_with("//")) {
      at_ += std::min(rest.size(), rest.find('\n'));
    } else if (rest.starts_with("/*")) {
      at_ += std::min(rest.size() - 2, rest.find("*/", 2)) + 2;
    } else if (std::isspace(static_cast<unsigned char>(rest[0])) != 0) {
      ++at_;
    } else {
      break;
    }
  }
}

char Scanner::peek() {
  skip_space();
  return at_ < text_.size() ? text_[at_] : '\0';
}

bool Scanner::accept(std::string_view text) {
  const bool found = peek() == text[0] && text_.substr(at_).starts_with(text);
  at_ += found ? text.size() : 0;
  return found;
}

void Scanner::expect(std::string_view text) {
  if (!accept(text)) {
    const std::string_view rest = text_.substr(at_, 30);
    fail(rest.empty() ? "the text ends too early; save the whole program"
                      : fmt::format("expected '{}', but found {}", text,
                                    quote(rest.substr(0, rest.find('\n')))));
  }
}

std::string_view Scanner::word() {
  const char first = peek();
  const size_t start = at_;
  at_ += first == '%' || first == '@' || first == '^' || first == '!' ? 1 : 0;
  while (at_ < text_.size() && is_in_word(text_[at_]) && !text_.substr(at_).starts_with("->")) {
    ++at_;
  }
  return text_.substr(start, at_ - start);
}

std::string_view Scanner::quoted() {
  expect("\"");
  const size_t start = at_;
  for (size_t escapes = 1; escapes % 2 == 1;) {
    const std::string_view part = through('"');
    escapes = part.size() - (part.find_last_not_of('\\') + 1);
  }
  return text_.substr(start, at_ - 1 - start);
}

std::string_view Scanner::through(char end) {
  const size_t found = text_.find(end, at_);
  if (found == std::string_view::npos) {
    fail(fmt::format("the text ends before the closing {}; save the whole program", end));
  }
  const std::string_view passed = text_.substr(at_, found - at_);
  at_ = found + 1;
  return passed;
}

void Scanner::skip_line() { at_ = std::min(text_.size(), text_.find('\n', at_)); }

std::string_view Scanner::item(std::string_view stops) {
  peek();
  const size_t start = at_;
  for (int depth = 0; at_ < text_.size();) {
    const char c = text_[at_];
    if (c == '"') {
      quoted();
      continue;
    }
    const bool opens = c == '(' || c == '[' || c == '{' || (has_angles_ && c == '<');
    const bool closes = c == ')' || c == ']' || c == '}' ||
                        (has_angles_ && c == '>' && (at_ == 0 || text_[at_ - 1] != '-'));
    if (depth == 0 && (closes || stops.find(c) != std::string_view::npos)) {
      break;
    }
    depth += opens ? 1 : (closes ? -1 : 0);
    if (depth > kMaxNesting) {
      fail(fmt::format("brackets are nested more than {} deep", kMaxNesting));
    }
    ++at_;
  }
  return trim(text_.substr(start, at_ - start));
}

std::string_view Scanner::angled() {
  expect("<");
  const std::string_view text = item("");
  expect(">");
  return text;
}

Shape integers_in(std::string_view text) {
  Shape values;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_digit(text[at])) {
      continue;
    }
    const char before = at > 0 ? text[at - 1] : ' ';
    int64_t value = kMaxInteger;
    at = std::from_chars(&text[at], text.end(), value).ptr - text.begin() - 1;
    if (before != 'i') {
      values.push_back(before == '-' ? -value : value);
    }
  }
  return values;
}

Shape sizes_in(std::string_view text) {
  Shape sizes;
  for (const std::string_view part : split(text, '?')) {
    const Shape known = integers_in(part);
    if (std::ranges::any_of(known, [](int64_t size) { return size < 0; })) {
      refuse("a size is negative in {}; every size must be at least 0", quote(text));
    }
    sizes.insert(sizes.end(), known.begin(), known.end());
    sizes.push_back(kSymbolicSize);
  }
  sizes.pop_back();
  return sizes;
}

std::optional<double> scalar_literal(std::string_view text) {
  text = trim(text);
  if (text == "true" || text == "false") {
    return text == "true" ? 1 : 0;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && std::isfinite(value) ? std::optional(value)
                                                                           : std::nullopt;
}

DataType element_type(std::string_view name, const Scanner& place) {
  using enum DataType;
  // Types are matched by the start of their names. The graph has no 16-bit integers, so they map to
  // a type of the right size.
  static constexpr auto kTypes =
      std::to_array<std::pair<std::string_view, DataType>>({{"pred", Bool},
                                                            {"bf16", BFloat16},
                                                            {"f16", Float16},
                                                            {"f32", Float32},
                                                            {"f64", Float64},
                                                            {"f8e5", Float8E5M2},
                                                            {"f8", Float8},
                                                            {"f4", Int4},
                                                            {"f6", Float8},
                                                            {"tf32", Float32},
                                                            {"token", Int32},
                                                            {"index", Int32},
                                                            {"i16", BFloat16},
                                                            {"i1", Bool},
                                                            {"i2", Int4},
                                                            {"i4", Int4},
                                                            {"i8", Int8},
                                                            {"i32", Int32},
                                                            {"i64", Int64}});
  std::string spelt = lower_case(name);
  if (spelt.starts_with('s') || spelt.starts_with('u')) {
    spelt.replace(0, spelt.substr(1).starts_with('i') ? 2 : 1, "i");
  }
  for (const auto& [start, type] : kTypes) {
    if (spelt.starts_with(start)) {
      return type;
    }
  }
  place.fail(
      fmt::format("the type {} is not supported; use floats, integers or booleans", quote(name)));
}

}  // namespace tpusim::xla
