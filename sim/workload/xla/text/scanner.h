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
  /// Whether nothing more is on the line of the last token that was taken.
  bool at_line_end();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Takes a name or a number, with its `%`, `@`, `#` or `^`. Returns an empty string if something
  /// else is next.
  std::string_view word();
  /// Takes a quoted string, and returns the text between the quotes.
  std::string_view quoted();
  /// Takes the text up to a comma, the end of a line or a closing bracket, skipping any brackets
  /// that open within it. In MLIR, `<` and `>` are brackets too.
  std::string_view item(bool is_mlir);
  /// Takes the text up to `end`, and skips `end` itself.
  std::string_view through(char end);
  void skip_line();
  void skip_character() { ++at_; }

  [[noreturn]] void fail(const std::string& problem) const { throw TextError{at_, problem}; }

 private:
  void skip_space();

  std::string_view text_;
  size_t at_ = 0;
  bool passed_line_ = false;
  size_t skipped_to_ = 0;
};

/// Every integer in the text, except those in a type's name such as i64.
Shape integers_in(std::string_view text);

/// The value of a literal that is one number, `true` or `false`.
std::optional<double> scalar_literal(std::string_view text);

/// Parses a type in either spelling: "s32" or "i32". A TPU has no 64-bit types, so they count as
/// 32-bit.
DataType element_type(std::string_view name, const Scanner& place);

}  // namespace tpusim::xla
