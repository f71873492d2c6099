#include "sim/support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr size_t kLongestQuote = 80;

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// The number of edits that turn `a` into `b`. An insertion, a deletion, a substitution and a swap
/// of adjacent characters each count as one.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  std::vector<size_t> above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = above;
    above = row;
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] =
          std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

/// std::from_chars takes no plus sign.
std::string_view without_plus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), lower);
  return result;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return lower(x) == lower(y); });
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (size_t end = text.find(separator); end != std::string_view::npos;
       end = text.find(separator)) {
    fields.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  fields.push_back(text);
  return fields;
}

std::string quote(std::string_view text) {
  std::string result = "'";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool inside_character = (byte & 0xC0) == 0x80;
    if (result.size() > kLongestQuote + (inside_character ? 3 : 0)) {
      return result + "...'";
    }
    result += byte < 0x20 || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + "'";
}

std::optional<size_t> find_name(std::string_view name, Names names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (equal_ignoring_case(name, names[i])) {
      return i;
    }
  }
  return std::nullopt;
}

std::optional<std::string_view> nearest_name(std::string_view name, Names names) {
  const std::string typed = lower_case(name.substr(0, kLongestQuote));
  std::optional<std::string_view> nearest;
  size_t least = std::numeric_limits<size_t>::max();
  for (const std::string_view candidate : names) {
    const std::string known = lower_case(candidate);
    const size_t distance = edit_distance(typed, known);
    const bool misspelt = distance <= std::max(typed.size(), known.size()) / 3;
    const bool partial = typed.size() >= 3 && known.find(typed) != std::string::npos;
    if ((misspelt || partial) && distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string unknown_name(std::string_view what, std::string_view name, Names names,
                         size_t most_listed) {
  const std::optional<std::string_view> nearest = nearest_name(name, names);
  std::string message = fmt::format("unknown {} {}", what, quote(name));
  if (nearest) {
    message += fmt::format("; did you mean {}?", quote(*nearest));
  }
  if (!names.empty()) {
    message += fmt::format("{} from: {}{}", nearest ? " Choose" : "; choose",
                           fmt::join(names.first(std::min(names.size(), most_listed)), ", "),
                           names.size() > most_listed ? ", ..." : "");
  }
  return message;
}

size_t parse_choice(std::string_view name, Names names, std::string_view what,
                    const std::string& place) {
  if (const std::optional<size_t> index = find_name(trim(name), names)) {
    return *index;
  }
  throw InputError(place, unknown_name(what, trim(name), names));
}

int64_t parse_integer(std::string_view text, const std::string& place, int64_t min, int64_t max) {
  text = trim(text);
  const std::string_view digits = without_plus(text);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error == std::errc::invalid_argument || end != digits.end()) {
    throw InputError(place, fmt::format("expected a whole number, not {}", quote(text)));
  }
  const bool overflow = error == std::errc::result_out_of_range;
  if (overflow ? digits.starts_with('-') : value < min) {
    throw InputError(place,
                     fmt::format("{} is too small; it must be at least {}", quote(text), min));
  }
  if (overflow || value > max) {
    throw InputError(place,
                     fmt::format("{} is too large; it must be at most {}", quote(text), max));
  }
  return value;
}

double parse_real(std::string_view text, const std::string& place) {
  text = trim(text);
  const std::string_view digits = without_plus(text);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error == std::errc::invalid_argument || end != digits.end() || !std::isfinite(value)) {
    throw InputError(place, fmt::format("expected a number such as 1.5, not {}", quote(text)));
  }
  if (error == std::errc::result_out_of_range) {
    throw InputError(place,
                     fmt::format("{} is out of range; keep its exponent within 300", quote(text)));
  }
  return value;
}

bool parse_bool(std::string_view text, const std::string& place) {
  constexpr std::array<std::string_view, 6> kWords{"false", "true", "no", "yes", "off", "on"};
  if (const std::optional<size_t> index = find_name(trim(text), kWords)) {
    return *index % 2 == 1;
  }
  throw InputError(place, fmt::format("expected true or false, not {}", quote(trim(text))));
}

}  // namespace tpusim
