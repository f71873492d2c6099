#include "sim/studies/sweep/journal.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "sim/support/terminal/printable.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

/// An encoded figure begins with a letter for its type. The letters are in the order of
/// SettingValue's alternatives.
constexpr std::string_view kTypeLetters = "bids";
constexpr size_t kFirstFigure = 5;

template <typename Number>
Number decode_number(std::string_view text) {
  Number number{};
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

SettingValue decode_figure(std::string_view field) {
  const std::string_view text = field.substr(1);
  switch (field.at(0)) {
    case 'b':
      return text == "true";
    case 'i':
      return decode_number<int64_t>(text);
    case 'd':
      return decode_number<double>(text);
    default:
      return std::string(text);
  }
}

}  // namespace

std::string encode_outcome(const SweepPoint& point) {
  std::string line = fmt::format("{}\t{}\t{}\t{}\t{}", printable(point.error),
                                 point.examples_per_step, point.pes, point.vmem_bytes, point.fits);
  for (const SettingValue& figure : point.figures) {
    line += fmt::format("\t{}{}", kTypeLetters[figure.index()], printable(setting_text(figure)));
  }
  return line;
}

bool is_outcome(std::string_view line) {
  const std::vector<std::string_view> fields = split(line, '\t');
  return fields.size() >= kFirstFigure &&
         std::ranges::none_of(std::span(fields).subspan(kFirstFigure), &std::string_view::empty);
}

SweepPoint decode_outcome(std::string_view line) {
  const std::vector<std::string_view> fields = split(line, '\t');
  SweepPoint point{.error = std::string(fields.at(0)),
                   .examples_per_step = decode_number<double>(fields.at(1)),
                   .pes = decode_number<int64_t>(fields.at(2)),
                   .vmem_bytes = decode_number<int64_t>(fields.at(3)),
                   .fits = fields.at(4) == "true"};
  point.figures.reserve(fields.size() - kFirstFigure);
  for (const std::string_view field : std::span(fields).subspan(kFirstFigure)) {
    point.figures.push_back(decode_figure(field));
  }
  return point;
}

}  // namespace tpusim
