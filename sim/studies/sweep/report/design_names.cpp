#include "sim/studies/sweep/report/design_names.h"

#include <algorithm>
#include <cmath>

#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

constexpr size_t kMaxValueWidth = 24;

std::string letters(size_t index) {
  constexpr size_t kLetters = 26;
  return (index < kLetters ? "" : letters(index / kLetters - 1)) +
         static_cast<char>('A' + index % kLetters);
}

size_t column_width(const TextRow& cells) {
  return character_count(std::ranges::max(cells, {}, character_count));
}

}  // namespace

DesignNames::DesignNames(const SweepResult& sweep, std::span<const std::vector<Score>> all)
    : sweep_(sweep) {
  for (const std::vector<Score>& scores : all) {
    varies_pes_ |= varies(scores, &Score::pes);
    varies_vmem_ |=
        varies(scores, &Score::vmem_bytes) && std::ranges::count(sweep.keys, "vmem.capacity") == 0;
  }
}

std::string DesignNames::name(const Score& score) {
  const auto index =
      static_cast<size_t>(std::ranges::find(named_, score.design, &Score::design) - named_.begin());
  if (index == named_.size()) {
    named_.push_back(score);
  }
  return letters(index);
}

std::string DesignNames::legend() const {
  const auto column = [&](std::string heading, const TextRow& values, const std::string& pes,
                          const std::string& vmem) {
    TextRow cells{std::move(heading)};
    cells.insert(cells.end(), values.begin(), values.end());
    cells.insert(cells.end(), varies_pes_ ? 1 : 0, pes);
    cells.insert(cells.end(), varies_vmem_ ? 1 : 0, vmem);
    return cells;
  };
  const TextRow headings = column("Design", sweep_.keys, "PEs", "VMEM");
  std::vector<std::vector<TextRow>> tables;
  size_t width = kSummaryWidth;
  for (size_t index = 0; index < named_.size() && !sweep_.keys.empty(); ++index) {
    const Score& score = named_[index];
    TextRow values = sweep_.points[score.design].values;
    for (std::string& value : values) {
      value = value.empty() ? "-" : elide(value, kMaxValueWidth);
    }
    const TextRow cells = column(letters(index), values, format_count(std::llround(score.pes)),
                                 format_size(Bytes{std::llround(score.vmem_bytes)}));
    width += 2 + column_width(cells);
    if (width > kSummaryWidth) {
      width = column_width(headings) + 2 + column_width(cells);
      std::ranges::transform(headings, std::back_inserter(tables.emplace_back()),
                             [](const std::string& heading) { return TextRow{heading}; });
    }
    for (size_t row = 0; row < cells.size(); ++row) {
      tables.back()[row].push_back(cells[row]);
    }
  }
  std::string text;
  for (const std::vector<TextRow>& table : tables) {
    text += "\n" + format_text_table(table, "<" + std::string(table.front().size() - 1, '>'));
  }
  return text;
}

}  // namespace tpusim
