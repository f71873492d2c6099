#include "sim/config/quantity.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <optional>

#include "models/base/integer.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

/// Keeps the product of the digits and a unit's size within 128 bits.
constexpr Int128 kMaxDigits = Int128{kTera} * kTera;

/// The number digits x 10^exponent. A double would lose precision for counts above 2^53.
struct Decimal {
  Int128 digits = 0;
  int64_t exponent = 0;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Removes a sign from the front of `text`, and returns it as 1 or -1.
int take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative || text.starts_with('+') ? 1 : 0);
  return negative ? -1 : 1;
}

int64_t take_exponent(std::string_view& text) {
  if (!text.starts_with('e') && !text.starts_with('E')) {
    return 0;
  }
  std::string_view rest = text.substr(1);
  const int sign = take_sign(rest);
  int64_t exponent = 0;
  for (; !rest.empty() && is_digit(rest[0]); text = rest) {
    exponent = std::min(exponent * 10 + (rest[0] - '0'), kGiga);
    rest.remove_prefix(1);
  }
  return sign * exponent;
}

/// Removes a number from the front of `text`.
std::optional<Decimal> take_number(std::string_view& text) {
  const int sign = take_sign(text);
  Decimal number;
  bool any_digit = false;
  bool fraction = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text[0] == '.' && !fraction) {
      fraction = true;
      continue;
    }
    if (!is_digit(text[0])) {
      break;
    }
    any_digit = true;
    const bool kept = number.digits < kMaxDigits;
    number.digits = kept ? number.digits * 10 + (text[0] - '0') : number.digits;
    number.exponent += (kept ? 0 : 1) - (fraction ? 1 : 0);
  }
  number.digits *= sign;
  number.exponent += take_exponent(text);
  return any_digit ? std::optional(number) : std::nullopt;
}

/// Case is ignored, except that "Gb" means bits and must not pass for "GB".
const UnitSymbol* find_unit(std::string_view typed, Units units) {
  std::string symbol(typed);
  for (const auto& [sign, plain] :
       {std::pair{"\u00B5", "u"}, {"\u03BC", "u"}, {"\u00B2", "2"}, {"^2", "2"}}) {
    boost::replace_first(symbol, sign, plain);
  }
  if (symbol.find('b') != std::string_view::npos && lower_case(symbol) != symbol) {
    return nullptr;
  }
  const auto unit = std::find_if(units.begin(), units.end(), [&](const UnitSymbol& candidate) {
    return equal_ignoring_case(candidate.symbol, symbol);
  });
  return unit == units.end() ? nullptr : &*unit;
}

/// The number as a count of the smallest unit, rounded to the nearest whole count. Scaling stops
/// once the count exceeds kMaxInteger. Returns nothing if a count below 1000 would need rounding.
std::optional<Int128> count_of(Decimal number, const UnitSymbol& unit) {
  Int128 count = number.digits * unit.size;
  if (count <= 0) {
    return count;
  }
  for (; number.exponent > 0 && count <= kMaxInteger; --number.exponent) {
    count *= 10;
  }
  bool exact = true;
  for (; number.exponent < 0 && count > 0; ++number.exponent) {
    exact = exact && count % 10 == 0;
    count = (count + (number.exponent == -1 ? 5 : 0)) / 10;
  }
  return exact || count >= kKilo ? std::optional(count) : std::nullopt;
}

/// Formats `count` in `unit`, if the value is at least 1 and three decimals give it exactly.
std::optional<std::string> in_unit(int64_t count, const UnitSymbol& unit) {
  const int64_t thousandths = count % unit.size * kKilo;
  if (count < unit.size || thousandths % unit.size != 0) {
    return std::nullopt;
  }
  std::string text = fmt::format("{}.{:03}", count / unit.size, thousandths / unit.size);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) {
    text.pop_back();
  }
  return text;
}

}  // namespace

int64_t parse_quantity(std::string_view text, Units units, Range range, const std::string& place) {
  text = trim(text);
  const auto refusal = [&](std::string_view problem, const std::string& fix) {
    return InputError(place, fmt::format("{} {} {}", quote(text), problem, fix));
  };
  std::string_view rest = text;
  const std::optional<Decimal> number = take_number(rest);
  if (!number) {
    throw refusal("is not a quantity; write a number and one of:", unit_symbols(units));
  }
  const UnitSymbol* unit = find_unit(trim(rest), units);
  if (unit == nullptr) {
    throw refusal(rest.empty() ? "needs a unit; add one of:" : "has the wrong unit; use one of:",
                  unit_symbols(units));
  }
  const std::optional<Int128> count = count_of(*number, *unit);
  if (!count) {
    throw refusal("is too fine; give a whole number of", std::string(units.front().symbol));
  }
  if (*count < range.min) {
    throw refusal("is too small; it must be at least", format_quantity(range.min, units));
  }
  if (*count > range.max) {
    throw refusal("is too large; it must be at most", format_quantity(range.max, units));
  }
  return static_cast<int64_t>(*count);
}

std::string format_quantity(int64_t count, Units units) {
  std::string shortest = std::to_string(count);
  std::string_view symbol = units.front().symbol;
  for (const UnitSymbol& unit : units) {
    const std::optional<std::string> text = in_unit(count, unit);
    if (text && text->size() <= shortest.size()) {
      shortest = *text;
      symbol = unit.symbol;
    }
  }
  return fmt::format("{} {}", shortest, symbol);
}

std::string unit_symbols(Units units) {
  std::string symbols;
  for (const UnitSymbol& unit : units) {
    symbols += symbols.empty() ? "" : ", ";
    symbols += unit.symbol;
  }
  return symbols;
}

}  // namespace tpusim
