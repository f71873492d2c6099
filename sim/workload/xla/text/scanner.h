// The scanner that the StableHLO parser and the HLO parser share.
#pragma once

#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

inline constexpr int kMaxNesting = 64;

/// Each method first skips white space and comments.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  [[nodiscard]] size_t offset() const { return at_; }
  /// The next character, or 0 at the end of the text.
  char peek();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Takes a name or a number, with its `%`, `@`, `#` or `^`. Returns an empty string if something
  /// else is next.
  std::string_view word();
  /// Takes a quoted string, and returns the text between the quotes.
  std::string_view quoted();
  /// Takes the text up to one of `stops` or a closing bracket, skipping any strings and brackets
  /// that open within it.
  std::string_view item(std::string_view stops = ",");
  /// Takes a text in angle brackets, and returns what is between them.
  std::string_view angled();
  /// Makes `<` and `>` brackets too, as they are in MLIR.
  void use_angle_brackets() { has_angles_ = true; }
  /// Takes the text up to `end`, and skips `end` itself.
  std::string_view through(char end);
  void skip_line();
  void skip_character() { ++at_; }

  [[noreturn]] void fail(const std::string& problem) const { throw TextError{at_, problem}; }

 private:
  void skip_space();

  std::string_view text_;
  size_t at_ = 0;
  bool has_angles_ = false;
};

/// Every integer in the text, except those in a type's name such as i64.
Shape integers_in(std::string_view text);

/// The sizes in a text such as "8x?x3" or "8,?,3".
Shape sizes_in(std::string_view text);

/// The value of a literal that is one number, `true` or `false`.
std::optional<double> scalar_literal(std::string_view text);

/// Parses a type in either spelling: "s32" or "i32".
DataType element_type(std::string_view name, const Scanner& place);

}  // namespace tpusim::xla
