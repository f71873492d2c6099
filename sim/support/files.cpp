#include "sim/support/files.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <filesystem>
#include <memory>
#include <system_error>
#include <tuple>
#include <utility>

#include "sim/support/error.h"
#include "sim/support/file_guard.h"
#include "sim/support/output_file.h"

namespace tpusim {
namespace {

/// The limit for a pipe or a device, whose size cannot be checked beforehand and may be endless.
constexpr size_t kMaxStreamBytes = size_t{128} << 20;

}  // namespace

std::string read_file(const std::string& path, size_t max_bytes) {
  note_input(path);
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
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  bytes.reserve(check_size(no_size ? 0 : known_size));
  std::array<char, 16384> buffer{};
  while (file.read(buffer.data(), buffer.size()).gcount() > 0) {
    check_size(bytes.append(buffer.data(), static_cast<size_t>(file.gcount())).size());
  }
  require(file.eof(), "{}: cannot read the file: {}; check the path", path, std::strerror(errno));
  return bytes;
}

std::string TextDecoder::decode(std::string_view bytes, bool is_last) {
  if (!std::exchange(started_, true) &&
      (bytes.starts_with("\xFE\xFF") || bytes.starts_with("\xFF\xFE"))) {
    utf16_ = {iconv_open("UTF-8", "UTF-16"), iconv_close};
  }
  if (!utf16_) {
    return std::string(bytes);
  }
  pending_ += bytes;
  std::string text(2 * pending_.size(), '\0');
  auto [in, in_left, out, out_left] =
      std::tuple(pending_.data(), pending_.size(), text.data(), text.size());
  if (iconv(utf16_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX &&
      (is_last || errno != EINVAL)) {
    throw InputError(place_, "the UTF-16 text breaks off inside a character; save it as UTF-8");
  }
  pending_.erase(0, pending_.size() - in_left);
  text.resize(text.size() - out_left);
  return text;
}

std::string plain_text(std::string_view utf8) {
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
  std::string text;
  text.reserve(utf8.size());
  const auto may_change = [](unsigned char byte) { return byte == '\r' || byte >= 0x80; };
  for (std::string_view rest = utf8; !rest.empty();) {
    const std::string_view run(rest.begin(),
                               std::find_if(rest.begin() + 1, rest.end(), may_change));
    Replacement next{run, run};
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

std::string normalize_text(std::string_view bytes, const std::string& place) {
  std::string text = plain_text(TextDecoder(place).decode(bytes, true));
  if (text.find('\0') != std::string::npos) {
    throw InputError(place,
                     "this is not a text file; expected UTF-8, or UTF-16 with its byte order mark");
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

void write_files(const std::string& folder,
                 std::initializer_list<std::pair<std::string, std::string>> files) {
  std::deque<OutputFile> outputs;
  for (const auto& [name, content] : files) {
    outputs.emplace_back(folder + "/" + name).write(content);
    outputs.back().close();
  }
  std::ranges::for_each(outputs, &OutputFile::commit);
}

}  // namespace tpusim
