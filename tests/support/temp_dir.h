#pragma once

#include <string>
#include <string_view>

namespace tpusim {

/// A fresh folder that is removed, with its contents, when the object goes.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path(const std::string& name) const { return path_ + "/" + name; }

  /// Returns the file's path. The name may include folders.
  std::string write(const std::string& name,
                    std::string_view content) const;  // NOLINT(modernize-use-nodiscard)

 private:
  std::string path_;
};

}  // namespace tpusim
