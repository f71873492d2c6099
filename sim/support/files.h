// Reading users' files, and writing results atomically.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace tpusim {

inline constexpr size_t kMaxTextFileBytes = size_t{16} << 20;

/// The bytes of a file or pipe. Throws InputError if it cannot be read or exceeds `max_bytes`.
std::string read_file(const std::string& path, size_t max_bytes);

/// Decodes bytes to UTF-8, a piece at a time. The input is UTF-16 if its byte order mark says so,
/// and otherwise UTF-8.
class TextDecoder {
 public:
  explicit TextDecoder(std::string place) : place_(std::move(place)) {}
  std::string decode(std::string_view bytes, bool is_last);

 private:
  std::string place_;
  bool started_ = false;
  std::shared_ptr<void> utf16_;
  /// The first bytes of a character that the next piece will complete.
  std::string pending_;
};

/// Removes byte order marks, turns line ends into LF, and turns no-break spaces into plain ones.
std::string plain_text(std::string_view utf8);

/// Decodes the bytes and applies plain_text(). Throws InputError at `place` if they are not text.
std::string normalize_text(std::string_view bytes, const std::string& place);

/// read_file, then normalize_text.
std::string read_text_file(const std::string& path, size_t max_bytes = kMaxTextFileBytes);

/// The file's name without its folder and extension: "resnet" for "nets/resnet.csv".
std::string file_stem(const std::string& path);

/// Writes the file atomically, and creates its folder if need be. Throws InputError if the path is
/// unusable, and std::system_error if the device fails or is full.
void write_file(const std::string& path, std::string_view content);

/// Writes several files, each given as a name and its content. All are written before any appears,
/// so that a full disk cannot leave a mix of files from two runs.
void write_files(const std::string& folder,
                 std::initializer_list<std::pair<std::string, std::string>> files);

}  // namespace tpusim
