#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tpusim {

using TextRow = std::vector<std::string>;

/// Formats a table. Cells are made printable, each column is as wide as its widest cell, and
/// columns are two spaces apart. `alignment` has '<' or '>' for each column.
std::string format_text_table(std::vector<TextRow> rows, std::string_view alignment,
                              std::string_view indent = "");

}  // namespace tpusim
