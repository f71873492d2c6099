#include "sim/support/terminal/text_table.h"

#include <algorithm>

#include "sim/support/terminal/printable.h"

namespace tpusim {

std::string format_text_table(std::vector<TextRow> rows, std::string_view alignment,
                              std::string_view indent) {
  std::vector<size_t> widths(alignment.size());
  for (TextRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths.at(i) = std::max(widths.at(i), character_count(row[i]));
    }
  }
  std::string text;
  for (const TextRow& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - character_count(row[i]), ' ');
      line += (alignment[i] == '>' ? padding + row[i] : row[i] + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += line + '\n';
  }
  return text;
}

}  // namespace tpusim
