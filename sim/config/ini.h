// INI files as Python's configparser reads them.
#pragma once

#include <string>
#include <vector>

namespace tpusim {

/// A `key: value` or `key = value` line, or with an empty key, a `[section]` line.
struct IniLine {
  /// "file:line"
  std::string place;
  std::string section;
  std::string key;
  std::string value;
};

/// Drops remarks, quotes around values and title rows above the first section. Throws InputError.
std::vector<IniLine> read_ini_file(const std::string& path);

}  // namespace tpusim
