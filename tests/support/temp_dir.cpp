#include "tests/support/temp_dir.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "sim/support/files.h"

namespace tpusim {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "tpusim-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(const std::string& name, std::string_view content) const {
  write_file(path(name), content);
  return path(name);
}

}  // namespace tpusim
