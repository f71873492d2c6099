#pragma once

#include <fstream>
#include <string>
#include <string_view>

namespace tpusim {

/// A file that is written piece by piece, and appears whole on commit() or not at all. Its folder
/// is created if need be. Throws InputError if the path is unusable, and std::system_error if the
/// device fails or is full.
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

 private:
  void check_stream() const;

  std::string path_;
  std::string target_;
  std::string draft_;  ///< Empty for a device or a pipe, and once committed
  std::ofstream stream_;
};

}  // namespace tpusim
