#include "sim/support/line_reader.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

#include "sim/support/error.h"
#include "sim/support/files.h"

namespace tpusim {

LineReader::LineReader(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe")) {
  if (file_ == nullptr) {
    fail_to_read();
  }
  // Neither byte occurs in UTF-8.
  const int first = std::getc(file_);
  if (first == 0xFE || first == 0xFF) {
    mark_ = {static_cast<char>(first), static_cast<char>(std::getc(file_))};
  } else {
    static_cast<void>(std::ungetc(first, file_));
  }
}

LineReader::~LineReader() {
  if (file_ != stdin) {
    static_cast<void>(std::fclose(file_));
  }
}

std::optional<std::string_view> LineReader::next() {
  line_ = mark_;
  ++number_;
  bool plain = mark_.empty();
  int unit = take_unit();
  if (after_return_ && unit == '\n') {
    line_ = mark_;
    unit = take_unit();
  }
  for (; unit != EOF && unit != '\n' && unit != '\r'; unit = take_unit()) {
    plain = plain && unit > 0 && unit < 0x80;
    if (line_.size() > kMaxLineBytes) {
      throw InputError(place(), fmt::format("the line exceeds the limit of {} bytes; is this a "
                                            "text file?",
                                            kMaxLineBytes));
    }
  }
  after_return_ = unit == '\r';
  if (unit != EOF) {
    line_.resize(line_.size() - (mark_.empty() ? 1 : 2));
  } else if (std::ferror(file_) != 0) {
    fail_to_read();
  } else if (line_ == mark_) {
    return std::nullopt;
  }
  if (!plain) {
    line_ = normalize_text(line_, place());
  }
  return line_;
}

std::string LineReader::place() const { return fmt::format("{}:{}", name_, number_); }

/// Appends the next byte, or the next two of UTF-16, to the line, and returns their value.
int LineReader::take_unit() {
  const auto take_byte = [this] {
    const int byte = getc_unlocked(file_);
    if (byte != EOF) {
      line_ += static_cast<char>(byte);
    }
    return byte;
  };
  const int first = take_byte();
  if (mark_.empty() || first == EOF) {
    return first;
  }
  const int second = take_byte();
  if (second == EOF) {
    return EOF;
  }
  return mark_[0] == '\xFE' ? first << 8 | second : second << 8 | first;
}

void LineReader::fail_to_read() const {
  throw InputError(name_, fmt::format("cannot read the file: {}; check the path",
                                      std::generic_category().message(errno)));
}

}  // namespace tpusim
