// The lexer of a program's text, which works one line at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sim/program/fault.h"
#include "sim/support/text.h"

namespace tpusim::ir {

/// No size, count or address in a program's text may exceed this.
inline constexpr int64_t kLargestNumber = int64_t{1} << 60;

/// One line of text. Each reading method consumes a token from the front of the line, and throws
/// Fault if the expected token is not there.
class Line {
 public:
  /// A key that the line may have, and the function that reads the key's value. A flag has no
  /// value.
  struct Key {
    std::string_view name;
    std::function<void()> read;
    enum class Kind : uint8_t { Optional, Required, Flag } kind = Kind::Optional;
  };

  Line(std::string_view text, int number) : rest_(text), number_(number) {}

  [[nodiscard]] int number() const { return number_; }
  /// Whether only white space or a comment is left on the line.
  bool at_end();
  void expect_end();

  bool starts_with_digit();
  /// Consumes the symbol, or the whole word, if it comes next. Returns whether it did.
  bool accept(std::string_view symbol);
  bool accept_word(std::string_view word);
  void expect(std::string_view symbol);

  /// Reads a name: letters, digits and underscores, not starting with a digit. `what` is the kind
  /// of name, for the error message.
  std::string_view name(std::string_view what);
  /// The position of the next word among `names`, ignoring case.
  size_t choice(Names names, std::string_view what);
  /// Reads a decimal or hexadecimal integer, which may have a minus sign and the suffix KiB, MiB or
  /// GiB.
  int64_t integer(int64_t least = 0, int64_t most = kLargestNumber);
  double real_number();
  /// Reads a string in double quotes, or else the text up to the next space or `stop`.
  std::string text(char stop = ' ');
  /// Reads a string in double quotes, or else the rest of the line up to any comment.
  std::string rest();

  /// Reads the keys up to the line's end, in any order.
  void read_keys(const std::vector<Key>& keys);

  /// Calls `item` to read each item of a comma-separated list.
  template <typename Item>
  void list(Item item) {
    do {
      item();
    } while (accept(","));
  }

  template <typename... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> problem, Args&&... args) const {
    fault(number_, problem, std::forward<Args>(args)...);
  }
  [[noreturn]] void fail_expecting(std::string_view what);

 private:
  std::string_view next_word();
  std::string string_literal();

  std::string_view rest_;
  int number_;
};

/// A symbol table of the names of one kind, such as tensors or kernels, that a program has declared
/// so far.
class Symbols {
 public:
  explicit Symbols(std::string_view sort) : sort_(sort) {}

  /// Reads a new name, and gives it the next number.
  std::string_view declare(Line& line);
  /// Reads a name that must already be declared, and returns the name's number.
  size_t use(Line& line) const { return number_of(line.name(sort_), line); }
  [[nodiscard]] size_t number_of(std::string_view name, const Line& line) const;
  [[nodiscard]] std::optional<size_t> find(std::string_view name) const;

 private:
  std::string_view sort_;
  std::vector<std::string_view> names_;
  std::unordered_map<std::string_view, size_t> numbers_;
};

/// The lines of a text that are neither empty nor comments.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  std::optional<Line> next();
  /// The next line of a block that opened at `opening`, or nothing at its `end`.
  std::optional<Line> next_in_block(const Line& opening);

 private:
  std::string_view rest_;
  int number_ = 0;
};

}  // namespace tpusim::ir
