// Boost's INI reader is not used, because it accepts neither ':' as a separator nor a comment after
// a value.
#include "sim/config/ini.h"

#include <fmt/format.h>

#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

/// Removes a comment, which begins with '#' or ';' at the start of a line or after white space.
std::string_view without_remark(std::string_view line) {
  for (size_t at = 0; at < line.size(); ++at) {
    if ((line[at] == '#' || line[at] == ';') && (at == 0 || trim(line.substr(at - 1, 1)).empty())) {
      return line.substr(0, at);
    }
  }
  return line;
}

std::string_view without_quotes(std::string_view value) {
  const bool is_quoted =
      value.size() > 1 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

std::vector<IniLine> read_ini_file(const std::string& path) {
  const std::string text = read_text_file(path);
  std::vector<IniLine> lines;
  std::string section;
  int number = 0;
  for (const std::string_view written : split(text, '\n')) {
    const std::string place = fmt::format("{}:{}", path, ++number);
    const std::string_view line = trim(without_remark(written));
    const size_t separator = line.find_first_of(":=");
    if (line.starts_with('[') && line.ends_with(']')) {
      section = trim(line.substr(1, line.size() - 2));
      lines.push_back({place, section});
    } else if (separator != std::string_view::npos && separator > 0) {
      lines.push_back({place, section, std::string(trim(line.substr(0, separator))),
                       std::string(without_quotes(trim(line.substr(separator + 1))))});
    } else if (!line.empty() && !section.empty()) {
      throw InputError(place, fmt::format("expected '[section]' or 'key: value', not {}; start a "
                                          "remark with '#'",
                                          quote(line)));
    }
  }
  return lines;
}

}  // namespace tpusim
