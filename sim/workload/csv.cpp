#include "sim/workload/csv.h"

#include <algorithm>

#include "sim/support/text.h"

namespace tpusim {
namespace {

constexpr std::string_view kSeparators = ",;\t| ";

/// Takes the next cell off the front of the line. Two quotes within quotes stand for one.
std::string take_cell(std::string_view& line, char separator) {
  std::string cell;
  bool quoted = false;
  size_t at = 0;
  for (; at < line.size() && (quoted || line[at] != separator); ++at) {
    const char c = line[at];
    if (c == '"' && quoted && line.substr(at).starts_with("\"\"")) {
      cell += line[++at];
    } else if (c == '"' && (quoted || trim(cell).empty())) {
      quoted = !quoted;
    } else {
      cell += c;
    }
  }
  line.remove_prefix(std::min(at + 1, line.size()));
  return std::string(trim(cell));
}

std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells;
  while (!line.empty()) {
    std::string cell = take_cell(line, separator);
    // A name may hold a '#', as in "conv#2"; anywhere else it starts a remark.
    const size_t remark =
        cells.empty() && !cell.starts_with('#') ? std::string::npos : cell.find('#');
    if (remark != std::string::npos) {
      cell = std::string(trim(std::string_view(cell).substr(0, remark)));
      line = {};
    }
    if (!cell.empty() || separator != ' ') {
      cells.push_back(std::move(cell));
    }
  }
  while (!cells.empty() && cells.back().empty()) {
    cells.pop_back();
  }
  return cells;
}

/// The separator is the one that sets the most numbers apart.
char find_separator(const std::vector<std::string_view>& lines) {
  const auto is_number = [](const std::string& cell) {
    return !cell.empty() && cell.find_first_not_of("0123456789.") == std::string::npos;
  };
  const auto numbers = [&](char separator) {
    std::ptrdiff_t count = 0;
    for (const std::string_view line : lines) {
      count += std::ranges::count_if(split_cells(line, separator), is_number);
    }
    return count;
  };
  return std::ranges::max(kSeparators, {}, numbers);
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const char separator = find_separator(lines);
  std::vector<CsvRow> rows;
  int number = 0;
  for (const std::string_view line : lines) {
    CsvRow row{++number, split_cells(line, separator)};
    if (!row.cells.empty()) {
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

}  // namespace tpusim
