#include "sim/workload/common/expression.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "models/base/integer.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr int kMaxDepth = 64;

int64_t negate(int64_t a) { return checked_mul(a, -1); }

int64_t floor_div(int64_t a, int64_t b) {
  require(b != 0, "{} is divided by zero", a);
  return b == -1 ? negate(a) : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t subtract(int64_t a, int64_t b) { return checked_add(a, negate(b)); }

int64_t modulo(int64_t a, int64_t b) { return subtract(a, checked_mul(floor_div(a, b), b)); }

int64_t exact_div(int64_t a, int64_t b) {
  require(modulo(a, b) == 0, "{} / {} is not a whole number; write // to round down", a, b);
  return floor_div(a, b);
}

template <typename Test>
int64_t truth(int64_t a, int64_t b) {
  return Test{}(a, b) ? 1 : 0;
}

struct Infix {
  std::string_view symbol;
  int precedence;
  int64_t (*apply)(int64_t, int64_t);
};

/// A symbol is listed before any symbol that is a prefix of it, so that the longest one matches.
constexpr auto kInfixes = std::to_array<Infix>({
    {"or", 1, truth<std::logical_or<>>},
    {"and", 2, truth<std::logical_and<>>},
    {"==", 3, truth<std::equal_to<>>},
    {"!=", 3, truth<std::not_equal_to<>>},
    {"<=", 3, truth<std::less_equal<>>},
    {">=", 3, truth<std::greater_equal<>>},
    {"<", 3, truth<std::less<>>},
    {">", 3, truth<std::greater<>>},
    {"+", 4, checked_add},
    {"-", 4, subtract},
    {"*", 5, checked_mul},
    {"//", 5, floor_div},
    {"/", 5, exact_div},
    {"%", 5, modulo},
});

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

bool spells(std::string_view word, std::string_view keyword) {
  return std::ranges::equal(word, keyword,
                            [](unsigned char a, char b) { return std::tolower(a) == b; });
}

class Parser {
 public:
  Parser(std::string_view text, const ExpressionNames& names)
      : text_(text), rest_(text), names_(names) {}

  int64_t whole() {
    const int64_t value = conditional();
    skip_spaces();
    if (!rest_.empty()) {
      fail("an operator");
    }
    return value;
  }

 private:
  [[noreturn]] void fail(std::string_view expected) const {
    refuse("'{}' is not a whole number or an expression such as '4 * width': expected {} at {}",
           text_, expected, rest_.empty() ? "the end" : fmt::format("'{}'", rest_));
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  std::string_view next_word() {
    skip_spaces();
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_word_character)};
  }

  bool accept(std::string_view symbol) {
    const std::string_view word = next_word();
    const bool found =
        is_word_character(symbol[0]) ? spells(word, symbol) : rest_.starts_with(symbol);
    if (found) {
      rest_.remove_prefix(symbol.size());
    }
    return found;
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) {
      fail(fmt::format("'{}'", symbol));
    }
  }

  int64_t conditional() {
    // The whole expression is at depth 0.
    require(depth_++ <= kMaxDepth, "an expression nests more than {} deep; use variables",
            kMaxDepth);
    int64_t value = infix(1);
    if (accept("if")) {
      const bool holds = infix(1) != 0;
      expect("else");
      const int64_t otherwise = conditional();
      value = holds ? value : otherwise;
    }
    --depth_;
    return value;
  }

  int64_t infix(int least_precedence) {
    int64_t value = accept("-") ? negate(operand()) : operand();
    while (!rest_.empty()) {
      const auto* found = std::ranges::find_if(kInfixes, [&](const Infix& candidate) {
        return candidate.precedence >= least_precedence && accept(candidate.symbol);
      });
      if (found == kInfixes.end()) {
        break;
      }
      value = found->apply(value, infix(found->precedence + 1));
    }
    return value;
  }

  int64_t operand() {
    if (accept("(")) {
      const int64_t value = conditional();
      expect(")");
      return value;
    }
    const std::string_view word = next_word();
    if (word.empty() || (is_digit(word[0]) && !std::ranges::all_of(word, is_digit))) {
      fail("a number or a variable");
    }
    rest_.remove_prefix(word.size());
    if (is_digit(word[0])) {
      int64_t value = 0;
      for (const char digit : word) {
        value = checked_add(checked_mul(value, 10), digit - '0');
      }
      return value;
    }
    if (spells(word, "true") || spells(word, "false")) {
      return spells(word, "true") ? 1 : 0;
    }
    return accept("(") ? call(word) : names_.variable(word);
  }

  int64_t call(std::string_view function) {
    int64_t value = conditional();
    if (spells(function, "dim")) {
      value = names_.dim(value);
    } else {
      const bool is_min = spells(function, "min");
      require(is_min || spells(function, "max"), "there is no function '{}'; use dim, min or max",
              function);
      expect(",");
      const int64_t other = conditional();
      value = is_min ? std::min(value, other) : std::max(value, other);
    }
    expect(")");
    return value;
  }

  std::string_view text_;
  std::string_view rest_;
  const ExpressionNames& names_;
  int depth_ = 0;
};

}  // namespace

int64_t evaluate(std::string_view expression, const ExpressionNames& names) {
  return Parser(expression, names).whole();
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_word_character) &&
         !spells(name, "true") && !spells(name, "false");
}

}  // namespace tpusim
