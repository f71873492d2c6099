#include "sim/studies/validation/validation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sim/report/csv.h"
#include "sim/report/html/page.h"
#include "sim/report/json.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

constexpr int kValidationFormat = 1;

constexpr size_t kMostRows = 30;
constexpr size_t kWorstRows = 15;
constexpr size_t kTextWidth = 40;

std::string signed_percent(double fraction) { return fmt::format("{:+.1f}%", 100 * fraction); }

std::string format_rows(const ValidatedTable& table) {
  std::vector<ValidatedRow> rows = table.rows;
  std::string title = printable(table.name);
  if (rows.size() > kMostRows) {
    std::ranges::stable_sort(rows, std::greater(),
                             [](const ValidatedRow& row) { return std::abs(row.error()); });
    title += fmt::format(": the worst {} of {} rows", kWorstRows, rows.size());
    rows.resize(kWorstRows);
  }
  std::vector<TextRow> lines{{"Line", "Workload", "Chip", "Measured", "Simulated", "Error"}};
  for (const ValidatedRow& row : rows) {
    const Measurement& measured = row.measured;
    lines.push_back({std::to_string(measured.line), elide(measured.workload, kTextWidth),
                     elide(measured.chip, kTextWidth), format_duration(measured.microseconds / 1e6),
                     format_duration(row.simulated_microseconds / 1e6),
                     signed_percent(row.error())});
  }
  return title + "\n" + format_text_table(std::move(lines), "><<>>>", "  ") + "\n";
}

TextRow summary_row(std::string_view name, const std::vector<ValidatedRow>& rows) {
  const ErrorSummary errors = summarize(rows);
  const auto held_out = std::ranges::count(
      rows, false, [](const ValidatedRow& row) { return row.measured.is_calibration; });
  return {elide(name, kTextWidth),       std::to_string(errors.rows),  format_percent(errors.mean),
          format_percent(errors.median), format_percent(errors.worst), signed_percent(errors.bias),
          std::to_string(held_out)};
}

/// The members of a row in JSON, and its columns in CSV.
std::vector<Setting> row_fields(const ValidatedRow& row) {
  return {{"line", int64_t{row.measured.line}},
          {"workload", row.measured.workload},
          {"chip", row.measured.chip},
          {"options", row.measured.options},
          {"microseconds", row.measured.microseconds},
          {"simulated_microseconds", row.simulated_microseconds},
          {"error", row.error()},
          {"calibration", row.measured.is_calibration}};
}

std::string row_json(const ValidatedRow& row) {
  std::vector<std::string> members;
  for (const auto& [key, value] : row_fields(row)) {
    const auto* text = std::get_if<std::string>(&value);
    members.push_back(fmt::format(
        R"("{}": {})", key,
        text != nullptr
            ? json_string(*text)
            : std::visit([](const auto& plain) { return fmt::to_string(plain); }, value)));
  }
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

std::string summary_json(const ErrorSummary& errors) {
  return fmt::format(R"({{"rows": {}, "mean": {}, "median": {}, "worst": {}, "bias": {}}})",
                     errors.rows, errors.mean, errors.median, errors.worst, errors.bias);
}

template <typename Item, typename Format>
std::string array_json(const std::vector<Item>& items, std::string_view indent, Format format) {
  std::string text;
  for (const Item& item : items) {
    text += fmt::format("{}\n{}  {}", text.empty() ? "" : ",", indent, format(item));
  }
  return text.empty() ? "[]" : fmt::format("[{}\n{}]", text, indent);
}

std::string table_json(const ValidatedTable& table) {
  return fmt::format(R"({{"file": {}, "errors": {}, "rows": {}}})", json_string(table.name),
                     summary_json(summarize(table.rows)), array_json(table.rows, "    ", row_json));
}

std::string_view row_set_name(const Validation& validation) {
  return kRowSetNames.at(static_cast<size_t>(validation.row_set));
}

}  // namespace

std::string format_validation(const Validation& validation) {
  std::string text;
  std::vector<TextRow> summary{{"File", "Rows", "Mean", "Median", "Worst", "Bias", "Held out"}};
  for (const ValidatedTable& table : validation.tables) {
    text += format_rows(table);
    summary.push_back(summary_row(table.name, table.rows));
  }
  if (validation.tables.size() > 1) {
    summary.push_back(summary_row("Overall", validation.all_rows()));
  }
  for (const std::string& assignment : validation.assignments) {
    text += fmt::format("With --set {}\n", printable(assignment));
  }
  return fmt::format(
      "{}Error on {} rows, |simulated / measured - 1|\n{}"
      "The bias is the mean with signs: above 0, the simulation is slower than the chip.\n",
      text, row_set_name(validation), format_text_table(std::move(summary), "<>>>>>>", "  "));
}

std::string format_validation_json(const Validation& validation) {
  return fmt::format(R"({{
  "format": {},
  "row_set": "{}",
  "set": {},
  "overall": {},
  "mean_of_files": {},
  "warnings": {},
  "files": {}
}}
)",
                     kValidationFormat, row_set_name(validation),
                     array_json(validation.assignments, "  ", json_string),
                     summary_json(summarize(validation.all_rows())), validation.mean_of_files(),
                     array_json(validation.warnings, "  ", json_string),
                     array_json(validation.tables, "  ", table_json));
}

std::string format_validation_csv(const Validation& validation) {
  std::vector<SettingValue> cells{std::string("file")};
  for (const Setting& field : row_fields(validation.tables.front().rows.front())) {
    cells.emplace_back(field.key);
  }
  std::string text = format_csv_row(cells);
  for (const ValidatedTable& table : validation.tables) {
    for (const ValidatedRow& row : table.rows) {
      cells = {table.name};
      for (const Setting& field : row_fields(row)) {
        cells.push_back(field.value);
      }
      text += format_csv_row(cells);
    }
  }
  return text;
}

std::string format_validation_page(const Validation& validation) {
  return format_page("Simulated against measured times", format_validation_json(validation),
                     {"validation.js"});
}

}  // namespace tpusim
