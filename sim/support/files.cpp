#include "sim/support/files.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "sim/support/error.h"
#include "sim/support/output_file.h"

namespace tpusim {
namespace {

/// A pipe or a device has no size to check beforehand, and may never end.
constexpr size_t kMaxStreamBytes = size_t{128} << 20;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::error_code last_error() { return {errno, std::generic_category()}; }

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<char32_t, 4> kLead{0x00, 0xC0, 0xE0, 0xF0};
  const int tail = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  text += static_cast<char>(kLead[tail] | code >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
  }
}

std::string from_utf16(std::string_view bytes, bool big_endian, const std::string& place) {
  const auto unit = [&](size_t at) -> char32_t {
    if (at + 2 > bytes.size()) {
      throw InputError(place, "the UTF-16 text ends inside a character; save it as UTF-8");
    }
    return static_cast<unsigned char>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<unsigned char>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(text, code);
  }
  return text;
}

/// UTF-16 shows by its byte order mark, or else by the zero bytes of its first two characters.
std::string to_utf8(std::string_view bytes, const std::string& place) {
  const auto zeros_at = [&](size_t first) {
    return bytes.size() >= 4 && bytes[first] == 0 && bytes[first + 2] == 0;
  };
  const bool big_endian = bytes.starts_with("\xFE\xFF") || zeros_at(0);
  const bool little_endian = bytes.starts_with("\xFF\xFE") || zeros_at(1);
  return big_endian || little_endian ? from_utf16(bytes, big_endian, place) : std::string(bytes);
}

}  // namespace

std::string read_file(const std::string& path, size_t max_bytes) {
  std::error_code no_size;
  const uintmax_t known_size = std::filesystem::file_size(path, no_size);
  const size_t limit = no_size ? std::min(max_bytes, kMaxStreamBytes) : max_bytes;
  const auto check_size = [&](uintmax_t size) {
    if (size > limit) {
      throw InputError(path,
                       fmt::format("the file exceeds the limit of {} bytes{}", limit,
                                   limit < max_bytes ? " for a pipe; save it as a file" : ""));
    }
    return size;
  };
  const File file(std::fopen(path.c_str(), "rbe"));
  std::string bytes;
  bytes.reserve(check_size(no_size ? 0 : known_size));
  std::array<char, 16384> buffer{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    bytes.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get()));
    check_size(bytes.size());
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw InputError(path, "cannot read the file: " + last_error().message() + "; check the path");
  }
  return bytes;
}

std::string normalize_text(std::string_view bytes, const std::string& place) {
  struct Replacement {
    std::string_view from, to;
  };
  static constexpr std::array<Replacement, 5> kReplacements{{
      {"\r\n", "\n"},
      {"\r", "\n"},
      {"\xC2\xA0", " "},      // no-break space
      {"\xE2\x80\xAF", " "},  // narrow no-break space
      {"\xEF\xBB\xBF", ""},   // byte order mark
  }};
  const std::string utf8 = to_utf8(bytes, place);
  if (utf8.find('\0') != std::string::npos) {
    throw InputError(place, "this is not a text file; expected UTF-8 or UTF-16");
  }
  std::string text;
  text.reserve(utf8.size());
  for (std::string_view rest = utf8; !rest.empty();) {
    Replacement next{rest.substr(0, 1), rest.substr(0, 1)};
    for (const Replacement& replacement : kReplacements) {
      if (rest[0] == replacement.from[0] && rest.starts_with(replacement.from)) {
        next = replacement;
        break;
      }
    }
    text += next.to;
    rest.remove_prefix(next.from.size());
  }
  return text;
}

std::string read_text_file(const std::string& path, size_t max_bytes) {
  return normalize_text(read_file(path, max_bytes), path);
}

std::string file_stem(const std::string& path) { return std::filesystem::path(path).stem(); }

void write_file(const std::string& path, std::string_view content) {
  OutputFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace tpusim
