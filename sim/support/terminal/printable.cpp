#include "sim/support/terminal/printable.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <cstdint>

#include "sim/support/text.h"

namespace tpusim {
namespace {

struct CodeRange {
  uint32_t first;
  uint32_t last;
};

constexpr std::array<CodeRange, 5> kUnprintable{{
    {0x00, 0x1f},            // C0 controls
    {0x7f, 0x9f},            // DEL and C1 controls
    {0x2028, 0x202e},        // Line separators and direction overrides
    {0x2066, 0x2069},        // Direction isolates
    {0x110000, UINT32_MAX},  // What the decoder gives for bytes that are not UTF-8
}};

bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xc0) == 0x80; }

/// The length in bytes of the first character, or 0 if that character is malformed or not
/// printable.
size_t printable_length(std::string_view text) {
  const char* end = text.begin();
  const uint32_t code = boost::locale::utf::utf_traits<char>::decode(end, text.end());
  const auto holds = [code](CodeRange range) { return range.first <= code && code <= range.last; };
  return std::ranges::any_of(kUnprintable, holds) ? 0 : static_cast<size_t>(end - text.begin());
}

std::string escape_unprintable(std::string_view text, bool keep_line_ends) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = keep_line_ends && text.front() == '\n' ? 1 : printable_length(text);
    if (length == 0) {
      safe += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    } else {
      safe += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

/// The byte offset at which character number `index` starts.
size_t byte_offset(std::string_view text, size_t index) {
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (!is_continuation(text[offset]) && index-- == 0) {
      return offset;
    }
  }
  return text.size();
}

}  // namespace

std::string printable(std::string_view text) { return escape_unprintable(text, false); }

std::string printable_lines(std::string_view text) { return escape_unprintable(text, true); }

size_t character_count(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

std::string elide(std::string_view text, size_t width) {
  std::string safe = printable(text);
  const size_t count = character_count(safe);
  if (count <= width) {
    return safe;
  }
  const size_t head = (width - 3) / 2;
  const size_t tail = width - 3 - head;
  return safe.substr(0, byte_offset(safe, head)) + "..." +
         safe.substr(byte_offset(safe, count - tail));
}

std::string wrap_lines(std::string_view text, size_t width) {
  constexpr std::string_view kIndent = "    ";
  std::string wrapped;
  for (const std::string_view line : split(text, '\n')) {
    size_t used = 0;
    std::string_view space;
    for (const std::string_view whole : split(line, ' ')) {
      const size_t room = width - kIndent.size();
      const std::string word =
          character_count(whole) > room ? elide(whole, room) : std::string(whole);
      if (used + space.size() + character_count(word) > width) {
        wrapped += '\n';
        space = kIndent;
        used = 0;
      }
      wrapped.append(space).append(word);
      used += space.size() + character_count(word);
      space = " ";
    }
    wrapped += '\n';
  }
  wrapped.pop_back();
  return wrapped;
}

}  // namespace tpusim
