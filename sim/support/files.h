// Reading what users saved, and writing results that are never half there.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace tpusim {

inline constexpr size_t kMaxTextFileBytes = size_t{16} << 20;

/// The bytes of a file or pipe. Throws InputError if it cannot be read or exceeds `max_bytes`.
std::string read_file(const std::string& path, size_t max_bytes);

/// Turns bytes into text, a piece at a time: UTF-16 if its byte order mark says so, else UTF-8.
class TextDecoder {
 public:
  explicit TextDecoder(std::string place) : place_(std::move(place)) {}
  std::string decode(std::string_view bytes, bool is_last);

 private:
  std::string place_;
  bool started_ = false;
  std::shared_ptr<void> utf16_;
  /// The start of a character that the next piece completes.
  std::string pending_;
};

/// With no byte order mark, LF line ends and plain spaces for no-break ones.
std::string plain_text(std::string_view utf8);

/// Decoded and made plain. Throws InputError at `place` if it is not text.
std::string normalize_text(std::string_view bytes, const std::string& place);

/// read_file, then normalize_text.
std::string read_text_file(const std::string& path, size_t max_bytes = kMaxTextFileBytes);

/// "resnet" for "nets/resnet.csv".
std::string file_stem(const std::string& path);

/// Writes the file whole or leaves it as it was, and creates its folder if need be. Throws
/// InputError if the path is unusable, and std::system_error if the device fails or is full.
void write_file(const std::string& path, std::string_view content);

/// Pairs of a name and a content. All are written before any appears, so that a full disk does not
/// leave files of two runs.
void write_files(const std::string& folder,
                 std::initializer_list<std::pair<std::string, std::string>> files);

}  // namespace tpusim
