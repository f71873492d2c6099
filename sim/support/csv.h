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
  /// The cells, trimmed and unquoted. Empty cells at the end of the row are dropped.
  std::vector<std::string> cells;

  /// The cell in a column. Empty past the end of the row.
  [[nodiscard]] std::string_view cell(size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : std::string_view();
  }
};

/// Parses rows, and drops `#` comments and empty rows. The separator is guessed unless it is given.
std::vector<CsvRow> parse_csv(std::string_view text, std::optional<char> known_separator = {});

}  // namespace tpusim
