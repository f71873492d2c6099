#include "sim/report/csv.h"

#include <fmt/core.h>

#include "sim/result/metrics.h"
#include "sim/support/terminal/printable.h"

namespace tpusim {
namespace {

bool looks_like_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  return first != std::string_view::npos && text.find_first_of("=+-@") == first;
}

std::string format_cell(const std::string& raw) {
  std::string text = (looks_like_formula(raw) ? "'" : "") + printable(raw);
  // Spreadsheets in many locales split at semicolons.
  if (text.find_first_of(",;\"") == std::string::npos) {
    return text;
  }
  std::string quoted = "\"";
  for (const char c : text) {
    quoted.append(c == '"' ? 2 : 1, c);
  }
  return quoted + '"';
}

template <typename Number>
std::string format_cell(Number number) {
  return fmt::format("{}", number);
}

}  // namespace

std::string format_csv_row(std::span<const SettingValue> cells) {
  std::string row;
  std::string_view separator;
  for (const SettingValue& cell : cells) {
    row += separator;
    row += std::visit([](const auto& value) { return format_cell(value); }, cell);
    separator = ",";
  }
  return row + '\n';
}

std::vector<SettingValue> layer_headings() {
  std::vector<SettingValue> headings{"name", "op"};
  for (const Metric<Cost>& metric : cost_metrics()) {
    headings.emplace_back(metric.key);
  }
  headings.insert(headings.end(), {"group", "shapes", "tiling"});
  return headings;
}

std::string format_layer_rows(const Result& result) {
  std::string text;
  for (const LayerResult& layer : result.layers) {
    std::vector<SettingValue> cells{layer.name, layer.op};
    for (const Metric<Cost>& metric : cost_metrics()) {
      cells.push_back(metric.get(layer.cost));
    }
    cells.insert(cells.end(), {layer.group, layer.shapes, layer.tiling});
    text += format_csv_row(cells);
  }
  return text;
}

std::string format_layers_csv(const Result& result) {
  return format_csv_row(layer_headings()) + format_layer_rows(result);
}

}  // namespace tpusim
