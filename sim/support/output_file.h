#pragma once

#include <atomic>
#include <fstream>
#include <string>
#include <string_view>

namespace tpusim {

/// The absolute path of the file that a write to `path` makes or replaces, through any symbolic
/// links. Throws InputError if that file is read-only or a folder, or if the path is unusable.
std::string output_target(const std::string& path);

/// A file that is written piece by piece, and appears whole on commit() or not at all. Its folder
/// is created if need be, and a file that it replaces passes on its mode and owner. Throws
/// InputError if the path is unusable, and std::system_error if the device fails or is full.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Leaves only the rename to commit(), so that several files can fail before any appears.
  void close();
  void commit();

  /// Removes what every unfinished file has written. A signal handler may call it.
  static void remove_drafts();

 private:
  void check_stream() const;
  void forget_draft();

  std::string path_;
  std::string target_;
  std::string draft_;  ///< Empty for a device or a pipe, and once committed
  std::ofstream stream_;
  std::atomic<OutputFile*> older_ = nullptr;
};

}  // namespace tpusim
