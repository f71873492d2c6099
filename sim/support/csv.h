// Rows of cells from delimited text, as people and spreadsheets save it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tpusim {

inline constexpr std::string_view kCsvSeparators = ",;\t| ";

struct CsvRow {
  int line = 0;
  /// Trimmed and unquoted. The last is not empty.
  std::vector<std::string> cells;

  /// Empty past the end of the row.
  [[nodiscard]] std::string_view cell(size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : std::string_view();
  }
};

/// Finds the separator unless it is given, and drops `#` remarks and empty rows.
std::vector<CsvRow> parse_csv(std::string_view text, std::optional<char> known_separator = {});

}  // namespace tpusim
