#include "sim/support/csv.h"

#include <algorithm>

#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

constexpr int64_t kMaxLines = 200'000;

/// Removes the next cell from the line and returns it. Inside quotes, "" is one quote character.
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

/// The position at which a comment starts in the cell, or npos. A '#' inside a row's first cell is
/// part of the name, as in "conv#2". A spreadsheet's "#REF!" or "###" is a missing value, not a
/// comment.
size_t find_comment(std::string_view cell, bool is_first) {
  const bool is_error =
      cell.starts_with('#') && cell.find(' ') == std::string_view::npos &&
      (cell.ends_with('!') || cell.ends_with('?') || cell.ends_with("##") || cell == "#N/A");
  return (is_first ? cell.starts_with('#') : !is_error) ? cell.find('#') : std::string_view::npos;
}

/// Whether the line ends inside a quoted cell.
bool leaves_quote_open(std::string_view line) {
  const size_t last = line.rfind('"');
  return std::ranges::count(line, '"') % 2 == 1 && line.find('#') > last &&
         (last == 0 || kCsvSeparators.find(line[last - 1]) != std::string_view::npos);
}

/// Splits the text into rows. The lines of a quoted cell are joined to the row's first line, and
/// empty lines take their place, so that line numbers stay right.
std::vector<std::string> logical_lines(std::string_view text) {
  std::vector<std::string> lines;
  size_t open = 0;  // The number of the line whose quote is open, if any
  for (const std::string_view line : split(text, '\n')) {
    if (open > 0) {
      lines[open - 1].append(" ").append(line);
      lines.emplace_back();
      if (std::ranges::count(line, '"') % 2 == 1) {
        open = 0;
      }
    } else {
      if (leaves_quote_open(line)) {
        open = lines.size() + 1;
      }
      lines.emplace_back(line);
    }
  }
  if (open > 0) {
    refuse("a quote on line {} is never closed; close or remove it", open);
  }
  return lines;
}

std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells;
  while (!line.empty()) {
    std::string cell = take_cell(line, separator);
    const size_t comment = find_comment(cell, cells.empty());
    if (comment != std::string::npos) {
      cell = std::string(trim(std::string_view(cell).substr(0, comment)));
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

/// Guesses the separator as the one that yields the most numeric cells.
char find_separator(const std::vector<std::string>& lines) {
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
  return std::ranges::max(kCsvSeparators, {}, numbers);
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text, std::optional<char> known_separator) {
  require(std::ranges::count(text, '\n') <= kMaxLines,
          "the table exceeds the limit of {} lines; split it", kMaxLines);
  const std::vector<std::string> lines = logical_lines(text);
  const char separator = known_separator ? *known_separator : find_separator(lines);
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
