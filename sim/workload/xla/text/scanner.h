// What the parsers of both texts are made of.
#pragma once

#include "sim/workload/xla/text/module.h"

namespace tpusim::xla {

inline constexpr int kMaxNesting = 64;

/// Each method first passes over space and comments.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  [[nodiscard]] size_t offset() const { return at_; }
  /// 0 at the end.
  char peek();
  /// Whether nothing more stands on the line of the last thing that was taken.
  bool at_line_end();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// A name or a number, with its `%`, `@`, `#` or `^`. Empty if something else is next.
  std::string_view word();
  /// What stands between the quotes that are next.
  std::string_view quoted();
  /// Up to a comma, a line's end or a closing bracket, outside any brackets of its own. In MLIR,
  /// `<` and `>` are brackets too.
  std::string_view item(bool is_mlir);
  /// Takes the text up to `end`, which it passes over.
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

/// Every integer in the text, but those of a type's name such as i64.
Shape integers_in(std::string_view text);

/// Of a literal that is one number, `true` or `false`.
std::optional<double> scalar_literal(std::string_view text);

/// In either spelling: "s32" or "i32". A TPU has no types of 64 bits, so they count as of 32.
DataType element_type(std::string_view name, const Scanner& place);

}  // namespace tpusim::xla
