// INI files as Python's configparser reads them.
#pragma once

#include <string>
#include <vector>

namespace tpusim {

/// A `key: value` or `key = value` line. If `key` is empty, the line is a `[section]` header.
struct IniLine {
  /// "file:line"
  std::string place;
  std::string section;
  std::string key;
  std::string value;
};

/// Reads an INI file, and drops comments, quotes around values, and title rows above the first
/// section. Throws InputError.
std::vector<IniLine> read_ini_file(const std::string& path);

}  // namespace tpusim
