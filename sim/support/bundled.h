// The chip presets and traces that are built into the program, so that it runs from any folder.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace tpusim {

/// For configs/tpu-v3.yaml, the folder is "configs" and the name is "tpu-v3".
struct BundledFile {
  std::string_view folder;
  std::string_view name;
  std::string_view path;
  std::string_view text;
};

/// Every bundled file, in order of path. The build generates this function's definition.
std::span<const BundledFile> bundled_files();

std::vector<std::string_view> bundled_names(std::string_view folder);

/// Finds a bundled file, ignoring the name's case. Returns nullptr if there is none.
const BundledFile* find_bundled(std::string_view folder, std::string_view name);

}  // namespace tpusim
