#include "sim/support/line_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "sim/support/error.h"
#include "sim/support/file_guard.h"

namespace tpusim {
namespace {

std::FILE* open_input(const std::string& path) {
  note_input(path == "-" ? "/dev/stdin" : path);
  return path == "-" ? stdin : std::fopen(path.c_str(), "rbe");
}

}  // namespace

LineReader::LineReader(const std::string& path)
    : name_(path == "-" ? "standard input" : path), file_(open_input(path)), decoder_(name_) {
  if (file_ == nullptr) {
    fail_to_read();
  }
}

LineReader::~LineReader() {
  if (file_ != stdin) {
    static_cast<void>(std::fclose(file_));
  }
}

std::optional<std::string_view> LineReader::next() {
  ++number_;
  if (after_return_ && (taken_ < text_.size() || read_more()) && text_[taken_] == '\n') {
    ++taken_;
  }
  std::string_view line;
  do {
    const auto begin = text_.begin() + static_cast<std::ptrdiff_t>(taken_);
    line = {begin, std::find_if(begin, text_.end(), [](char c) { return c == '\r' || c == '\n'; })};
    require(line.size() <= kMaxLineBytes,
            "{}:{}: the line exceeds the limit of {} bytes; is this a text file?", name_, number_,
            kMaxLineBytes);
  } while (taken_ + line.size() == text_.size() && read_more());
  if (taken_ == text_.size()) {
    return std::nullopt;
  }
  taken_ = std::min(taken_ + line.size() + 1, text_.size());
  after_return_ = text_[taken_ - 1] == '\r';
  if (std::ranges::all_of(line, [](unsigned char c) { return c > 0 && c < 0x80; })) {
    return line;
  }
  return line_ = normalize_text(line, place());
}

std::string LineReader::place() const { return fmt::format("{}:{}", name_, number_); }

bool LineReader::read_more() {
  if (std::feof(file_) != 0) {
    return false;
  }
  std::string bytes(kMaxLineBytes, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file_));
  if (std::ferror(file_) != 0) {
    fail_to_read();
  }
  text_.erase(0, std::exchange(taken_, 0));
  text_ += decoder_.decode(bytes, std::feof(file_) != 0);
  return true;
}

void LineReader::fail_to_read() const {
  throw InputError(name_, fmt::format("cannot read the file: {}; check the path",
                                      std::generic_category().message(errno)));
}

}  // namespace tpusim
