#include "sim/support/bundled.h"

#include "sim/support/text.h"

namespace tpusim {

std::vector<std::string_view> bundled_names(std::string_view folder) {
  std::vector<std::string_view> names;
  for (const BundledFile& file : bundled_files()) {
    if (file.folder == folder) {
      names.push_back(file.name);
    }
  }
  return names;
}

const BundledFile* find_bundled(std::string_view folder, std::string_view name) {
  for (const BundledFile& file : bundled_files()) {
    if (file.folder == folder && equal_ignoring_case(file.name, name)) {
      return &file;
    }
  }
  return nullptr;
}

}  // namespace tpusim
