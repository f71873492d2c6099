#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "sim/support/files.h"

namespace tpusim {

/// The lines of a text file or pipe of any length, in constant memory. It takes what
/// normalize_text takes.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = 65536;

  /// The path "-" is standard input. Throws InputError if the file cannot be opened.
  explicit LineReader(const std::string& path);
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  /// Without its line end, and valid until the next call. Nothing at the end. Throws InputError if
  /// the line cannot be read, is not text or is too long.
  std::optional<std::string_view> next();

  [[nodiscard]] const std::string& name() const { return name_; }
  /// "file:line", of the line last read.
  [[nodiscard]] std::string place() const;

 private:
  bool read_more();
  [[noreturn]] void fail_to_read() const;

  std::string name_;
  std::FILE* file_;
  TextDecoder decoder_;
  /// Decoded text, of which the lines before `taken_` have been given out.
  std::string text_;
  size_t taken_ = 0;
  std::string line_;
  int64_t number_ = 0;
  bool after_return_ = false;
};

}  // namespace tpusim
