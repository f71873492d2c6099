#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tpusim {

using TextRow = std::vector<std::string>;

/// Printable cells in columns as wide as their widest, two spaces apart. `alignment` has '<' or '>'
/// for each column.
std::string format_text_table(std::vector<TextRow> rows, std::string_view alignment,
                              std::string_view indent = "");

}  // namespace tpusim
