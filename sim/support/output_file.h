#pragma once

#include <atomic>
#include <fstream>
#include <string>
#include <string_view>

namespace tpusim {

/// The absolute path of the file that a write to `path` makes or replaces, through any symbolic
/// links. Throws InputError if that file is read-only or a folder, or if the path is unusable.
std::string output_target(const std::string& path);

/// A file that is written piece by piece to a temporary file, which commit() renames into place.
/// Its folder is created if need be, and it inherits the mode and owner of a file that it replaces.
/// Throws InputError if the path is unusable, and std::system_error if the device fails or is full.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Finishes writing, and leaves only the rename to commit(). A caller can close several files
  /// first, so that none appears if any fails.
  void close();
  void commit();

  /// Removes the temporary file of every uncommitted OutputFile. A signal handler may call this.
  static void remove_temporaries();

 private:
  void check_stream() const;
  void forget_temporary();

  std::string path_;
  std::string target_;
  std::string temporary_;  ///< Empty for a device or a pipe, and once committed
  std::ofstream stream_;
  std::atomic<OutputFile*> older_ = nullptr;
};

}  // namespace tpusim
