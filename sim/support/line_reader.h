#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "sim/support/files.h"

namespace tpusim {

/// Reads the lines of a text file or pipe of any length, in constant memory. It accepts the same
/// encodings and line ends as normalize_text().
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = 65536;

  /// The path "-" is standard input. Throws InputError if the file cannot be opened.
  explicit LineReader(const std::string& path);
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  /// Returns the next line without its line end, or nothing at the end of the file. The line is
  /// valid until the next call. Throws InputError if the line cannot be read, is not text or is too
  /// long.
  std::optional<std::string_view> next();

  [[nodiscard]] const std::string& name() const { return name_; }
  /// "file:line" for the line that was read last.
  [[nodiscard]] std::string place() const;

 private:
  bool read_more();
  [[noreturn]] void fail_to_read() const;

  std::string name_;
  std::FILE* file_;
  TextDecoder decoder_;
  /// The decoded text. The part before `taken_` has already been returned.
  std::string text_;
  size_t taken_ = 0;
  std::string line_;
  int64_t number_ = 0;
  bool after_return_ = false;
};

}  // namespace tpusim
