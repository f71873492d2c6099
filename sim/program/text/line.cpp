#include "sim/program/text/line.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tpusim::ir {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

}  // namespace

bool Line::at_end() {
  rest_ = trim(rest_);
  return rest_.empty() || rest_.front() == '#';
}

void Line::fail_expecting(std::string_view what) {
  fail("expected {}, and found {}", what,
       at_end() ? "the end of the line" : quote(rest_.substr(0, rest_.find(' '))));
}

void Line::expect_end() {
  if (!at_end()) {
    fail_expecting("the end of the line");
  }
}

bool Line::starts_with_digit() { return !at_end() && is_digit(rest_.front()); }

bool Line::accept(std::string_view symbol) {
  const bool is_next = !at_end() && rest_.starts_with(symbol);
  rest_.remove_prefix(is_next ? symbol.size() : 0);
  return is_next;
}

std::string_view Line::next_word() {
  return at_end() ? ""
                  : rest_.substr(
                        0, static_cast<size_t>(std::ranges::find_if_not(rest_, is_word_character) -
                                               rest_.begin()));
}

bool Line::accept_word(std::string_view word) {
  const bool is_next = equal_ignoring_case(next_word(), word);
  rest_.remove_prefix(is_next ? word.size() : 0);
  return is_next;
}

void Line::expect(std::string_view symbol) {
  if (!accept(symbol)) {
    fail_expecting(quote(symbol));
  }
}

std::string_view Line::name(std::string_view what) {
  const std::string_view word = next_word();
  if (word.empty() || is_digit(word.front())) {
    fail_expecting(fmt::format("the name of a {}", what));
  }
  rest_.remove_prefix(word.size());
  return word;
}

size_t Line::choice(Names names, std::string_view what) {
  const std::string_view word = name(what);
  const std::optional<size_t> found = find_name(word, names);
  if (!found) {
    fail("{}", unknown_name(what, word, names));
  }
  return *found;
}

int64_t Line::integer(int64_t least, int64_t most) {
  const bool is_negative = accept("-");
  if (!starts_with_digit()) {
    fail_expecting("a whole number");
  }
  const std::string_view start = rest_;
  const int base = accept("0x") ? 16 : 10;
  uint64_t digits = 0;
  const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), digits, base);
  rest_ = {end, rest_.end()};
  const bool is_joined_to_word = !rest_.empty() && is_word_character(rest_.front());
  const int shift =
      accept_word("KiB") ? 10 : (accept_word("MiB") ? 20 : (accept_word("GiB") ? 30 : 0));
  constexpr std::array<std::string_view, 4> kOtherUnits{"kB", "MB", "GB", "TB"};
  if ((is_joined_to_word && shift == 0) || find_name(next_word(), kOtherUnits) ||
      error == std::errc::invalid_argument ||
      (rest_.starts_with('.') && !rest_.starts_with(".."))) {
    rest_ = start;
    fail_expecting("a whole number, which may end in KiB, MiB or GiB");
  }
  const bool fits = error == std::errc() && digits <= uint64_t{kLargestNumber} >> shift;
  const int64_t value = static_cast<int64_t>(fits ? digits << shift : 0) * (is_negative ? -1 : 1);
  if (!fits || value < least || value > most) {
    fail("{} is out of range; give a number from {} to {}",
         quote(trim(start.substr(0, start.size() - rest_.size()))), least, most);
  }
  return value;
}

double Line::real_number() {
  double value = 0;
  if (!starts_with_digit()) {
    fail_expecting("a number");
  }
  const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
  if (error != std::errc() || !std::isfinite(value)) {
    fail_expecting("a finite number");
  }
  rest_ = {end, rest_.end()};
  return value;
}

std::string Line::string_literal() {
  std::string text;
  while (!rest_.empty() && rest_.front() != '"') {
    size_t length = 1;
    auto byte = static_cast<unsigned char>(rest_.front());
    if (rest_.starts_with("\\\"") || rest_.starts_with("\\\\")) {
      byte = static_cast<unsigned char>(rest_[length++]);
    } else if (byte == '\\') {
      length = 4;
      if (!rest_.starts_with("\\x") || rest_.size() < length ||
          std::from_chars(&rest_[2], rest_.begin() + length, byte, 16).ptr !=
              rest_.begin() + length) {
        fail(R"(a backslash in a string starts \", \\ or \x and two hexadecimal digits)");
      }
    }
    text += static_cast<char>(byte);
    rest_.remove_prefix(length);
  }
  if (rest_.empty()) {
    fail("a string lacks its closing quote");
  }
  rest_.remove_prefix(1);
  return text;
}

std::string Line::text(char stop) {
  if (accept("\"")) {
    return string_literal();
  }
  const std::string_view word =
      at_end() ? "" : rest_.substr(0, rest_.find_first_of(std::string{' ', '\t', stop}));
  if (word.empty()) {
    fail_expecting("a word, or a string in double quotes");
  }
  rest_.remove_prefix(word.size());
  return std::string(word);
}

std::string Line::rest() {
  if (accept("\"")) {
    return string_literal();
  }
  const std::string_view all = std::exchange(rest_, "");
  return std::string(trim(all.substr(0, all.find('#'))));
}

void Line::read_keys(const std::vector<Key>& keys) {
  std::vector<std::string_view> names(keys.size());
  std::ranges::transform(keys, names.begin(), &Key::name);
  std::vector<bool> is_given(keys.size());
  while (!at_end()) {
    const size_t at = choice(names, "key");
    if (is_given[at]) {
      fail("{} is given twice; keep one", quote(names[at]));
    }
    is_given[at] = true;
    if (keys[at].kind != Key::Kind::Flag) {
      expect("=");
    }
    try {
      keys[at].read();
    } catch (const Fault& error) {
      fail("{}: {}", names[at], error.what());
    }
  }
  for (size_t at = 0; at < keys.size(); ++at) {
    if (keys[at].kind == Key::Kind::Required && !is_given[at]) {
      fail("{}= is missing; add it", names[at]);
    }
  }
}

std::string_view Symbols::declare(Line& line) {
  const std::string_view name = line.name(sort_);
  if (!numbers_.emplace(name, names_.size()).second) {
    line.fail("there already is a {} named {}; choose another name", sort_, quote(name));
  }
  return names_.emplace_back(name);
}

std::optional<size_t> Symbols::find(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? std::nullopt : std::optional(found->second);
}

size_t Symbols::number_of(std::string_view name, const Line& line) const {
  if (const std::optional<size_t> number = find(name)) {
    return *number;
  }
  const std::optional<std::string_view> near = nearest_name(name, names_);
  line.fail("there is no {} named {}; {}", sort_, quote(name),
            near ? "did you mean " + quote(*near) + "?" : "declare it first");
}

std::optional<Line> Lines::next() {
  while (!rest_.empty()) {
    const size_t length = std::min(rest_.find('\n'), rest_.size());
    Line line(rest_.substr(0, length), ++number_);
    rest_.remove_prefix(std::min(length + 1, rest_.size()));
    if (!line.at_end()) {
      return line;
    }
  }
  return std::nullopt;
}

std::optional<Line> Lines::next_in_block(const Line& opening) {
  std::optional<Line> line = next();
  if (!line) {
    opening.fail("this block never ends; close it with a line that says 'end'");
  }
  if (line->accept_word("end")) {
    line->expect_end();
    return std::nullopt;
  }
  return line;
}

}  // namespace tpusim::ir
