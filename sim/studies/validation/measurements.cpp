#include "sim/studies/validation/measurements.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "sim/support/bundled.h"
#include "sim/support/csv.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "sim/workload/common/matmul.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMeasurementsHeader = "workload,chip,options,microseconds";
constexpr size_t kNoColumn = std::string::npos;
/// The accepted times, from a picosecond to thirty years. Within this range no ratio overflows.
constexpr double kLeastMicroseconds = 1e-6;
constexpr double kMostMicroseconds = 1e15;

struct Columns {
  size_t workload;
  size_t chip;
  size_t options;
  size_t microseconds;
  size_t calibration;
  size_t count;
};

std::string read_text(const std::string& name) {
  if (const BundledFile* file = find_bundled(kMeasuredFolder, name)) {
    return std::string(file->text);
  }
  if (std::error_code error; fs::status(name, error).type() == fs::file_type::not_found) {
    refuse("there is no file {}, and it is an {}", quote(name),
           unknown_name("table", name, bundled_names(kMeasuredFolder)));
  }
  return read_text_file(name);
}

bool is_header(const CsvRow& row) {
  return row.cells.size() > 1 && std::ranges::any_of(row.cells, [](const std::string& cell) {
           return equal_ignoring_case(cell, "workload");
         });
}

/// The header row and the rows after it. The separator is the one that yields a header; it cannot
/// be guessed from the data, whose options contain spaces.
std::vector<CsvRow> rows_from_header(const std::string& text, const std::string& name) {
  try {
    for (const char separator : kCsvSeparators) {
      std::vector<CsvRow> rows = parse_csv(text, separator);
      rows.erase(rows.begin(), std::ranges::find_if(rows, is_header));
      if (!rows.empty()) {
        return rows;
      }
    }
  } catch (const InputError& error) {
    throw InputError(name, error.what());
  }
  throw InputError(name,
                   fmt::format("there is no header; start with the line {}", kMeasurementsHeader));
}

/// The position of a column, or kNoColumn. Unknown columns are ignored, but a likely misspelling is
/// refused, since losing an optional column would silently change every run.
size_t find_column(const CsvRow& header, std::string_view name, const std::string& place) {
  const auto matches = [&](const std::string& cell) { return equal_ignoring_case(cell, name); };
  if (std::ranges::count_if(header.cells, matches) > 1) {
    throw InputError(place, fmt::format("two columns are named {}; keep one", quote(name)));
  }
  const std::vector<std::string_view> names(header.cells.begin(), header.cells.end());
  if (const std::optional<size_t> column = find_name(name, names)) {
    return *column;
  }
  if (const std::optional<std::string_view> near = nearest_name(name, names)) {
    throw InputError(place, fmt::format("there is a column {} but none named {}; the header is {}",
                                        quote(*near), quote(name), kMeasurementsHeader));
  }
  return kNoColumn;
}

/// The position of the `calibration` column. A table may use that name for its own remarks, so only
/// the values yes and no have a meaning there.
size_t find_calibration(const CsvRow& header) {
  const std::vector<std::string_view> names(header.cells.begin(), header.cells.end());
  return find_name("calibration", names).value_or(kNoColumn);
}

Columns find_columns(const CsvRow& header, const std::string& place) {
  const auto find = [&](std::string_view name) { return find_column(header, name, place); };
  const Columns columns{find("workload"),         find("chip"),
                        find("options"),          find("microseconds"),
                        find_calibration(header), header.cells.size()};
  if (columns.microseconds == kNoColumn) {
    throw InputError(
        place, fmt::format("no column is 'microseconds'; the header is {}", kMeasurementsHeader));
  }
  return columns;
}

/// Accepts a decimal comma, unless the comma could also be a thousands separator.
double parse_microseconds(std::string text, const std::string& place) {
  const size_t comma = text.find(',');
  if (comma != std::string::npos) {
    const bool may_group = text.size() - comma == 4 && comma <= 3 && !text.starts_with('0');
    if (may_group || text.find_first_of(".,", comma + 1) != std::string::npos ||
        text.find('.') < comma) {
      throw InputError(place, fmt::format("the comma in {} is ambiguous; write a decimal point, "
                                          "and nothing between thousands",
                                          quote(text)));
    }
    text[comma] = '.';
  }
  const double value = parse_real(text, place);
  if (value < kLeastMicroseconds || value > kMostMicroseconds) {
    throw InputError(place, fmt::format("{} is not a time from {} to {}", quote(text),
                                        kLeastMicroseconds, kMostMicroseconds));
  }
  return value;
}

Measurement read_row(const CsvRow& row, const Columns& columns, const std::string& place) {
  if (row.cells.size() > columns.count) {
    throw InputError(place, fmt::format("the row has {} cells and the header {}; put quotes "
                                        "around a cell that holds the separator",
                                        row.cells.size(), columns.count));
  }
  if (row.cell(columns.workload).empty() || row.cell(columns.microseconds).empty()) {
    throw InputError(place, "the row needs both a workload and its microseconds");
  }
  std::string_view options = row.cell(columns.options);
  // An apostrophe keeps a spreadsheet from taking "--batch" for a formula.
  if (options.starts_with("'-")) {
    options.remove_prefix(1);
  }
  return {
      row.line, std::string(row.cell(columns.workload)), std::string(row.cell(columns.chip)),
      std::string(options),
      parse_microseconds(std::string(row.cell(columns.microseconds)), place + ": microseconds")};
}

/// Resolves a name against the table's folder. A name that is not a path is returned unchanged, so
/// that its error message can suggest the nearest bundled name.
std::string resolve_path(const std::string& table, const std::string& name,
                         std::string_view bundle) {
  const fs::path path = fs::path(table).parent_path() / name;
  std::error_code absent;
  const bool is_path = path.has_extension() || fs::exists(path, absent) || fs::exists(name, absent);
  return is_path && find_bundled(bundle, name) == nullptr ? path.string() : name;
}

}  // namespace

std::string MeasurementTable::place(const Measurement& row) const {
  return fmt::format("{}:{}", name, row.line);
}

std::string MeasurementTable::workload_source(const Measurement& row) const {
  return lower_case(row.workload).starts_with(kMatmulPrefix)
             ? row.workload
             : resolve_path(name, row.workload, "traces");
}

std::string MeasurementTable::chip_source(const Measurement& row) const {
  return resolve_path(name, row.chip, "configs");
}

MeasurementTable read_measurements(const std::string& name_or_path) {
  const std::vector<CsvRow> rows = rows_from_header(read_text(name_or_path), name_or_path);
  MeasurementTable table{name_or_path};
  const auto place = [&](const CsvRow& row) { return table.place({.line = row.line}); };
  const Columns columns = find_columns(rows.front(), place(rows.front()));
  for (const CsvRow& row : std::span(rows).subspan(1)) {
    const std::string_view mark = row.cell(columns.calibration);
    const bool is_calibration = equal_ignoring_case(mark, "yes") ||
                                (!equal_ignoring_case(mark, "no") && table.rows.size() % 2 == 0);
    table.rows.emplace_back(read_row(row, columns, place(row))).is_calibration = is_calibration;
  }
  if (table.rows.empty()) {
    throw InputError(name_or_path, "there are no measurements; add a row below the header");
  }
  return table;
}

}  // namespace tpusim
