#include "sim/workload/scalesim/columns.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "sim/support/error.h"

namespace tpusim::scalesim {
namespace {

constexpr std::string_view kName = "name";
constexpr std::string_view kBatch = "batch";
constexpr std::string_view kWidthStride = "stride along the width";
constexpr std::string_view kGroups = "groups";
constexpr std::string_view kDilation = "dilation";
constexpr std::string_view kWidthDilation = "dilation along the width";
constexpr std::string_view kPadding = "padding";
constexpr std::string_view kSparsity = "sparsity";
/// What meaning() returns for the headings that pandas writes above an index or an empty column.
constexpr std::string_view kBlank = "nothing";

struct Abbreviation {
  std::string_view heading;
  std::string_view in_convolution;
  std::string_view in_matmul;
};

/// Short headings: the letters that Eyeriss, Timeloop and MAESTRO use, and common abbreviations.
constexpr auto kAbbreviations = std::to_array<Abbreviation>({
    {"", kBlank, kBlank},    {"index", kBlank, kBlank},
    {"layer", kName, kName}, {"layers", kName, kName},
    {"l", kName, kName},     {"b", kBatch, kBatch},
    {"m", "filters", "M"},   {"n", kBatch, "N"},
    {"k", "filters", "K"},   {"h", "height"},
    {"ih", "height"},        {"hin", "height"},
    {"y", "height"},         {"w", "width"},
    {"iw", "width"},         {"win", "width"},
    {"x", "width"},          {"r", "filter height"},
    {"fh", "filter height"}, {"kh", "filter height"},
    {"s", "filter width"},   {"fw", "filter width"},
    {"kw", "filter width"},  {"c", "channels"},
    {"ic", "channels"},      {"cin", "channels"},
    {"oc", "filters"},       {"cout", "filters"},
    {"u", "stride"},         {"sh", "stride"},
    {"sw", kWidthStride},
});

/// What a heading means, or an empty string if it is not recognised.
std::string_view meaning(std::string_view heading, bool is_matmul) {
  std::string text = lower_case(heading);
  std::erase_if(text, [](unsigned char c) { return c < 0x80 && std::isalpha(c) == 0; });
  const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  if (const auto* row = std::ranges::find(kAbbreviations, text, &Abbreviation::heading);
      row != kAbbreviations.end()) {
    return is_matmul ? row->in_matmul : row->in_convolution;
  }
  for (const std::string_view word : {kName, kBatch, kSparsity}) {
    if (has(word)) {
      return text.starts_with("unnamed") ? kBlank : word;
    }
  }
  const bool is_wide = has("width") || text.ends_with('w');
  const bool of_filter = has("filter") || has("kernel");
  const bool of_result = has("ofmap") || has("out");
  if (is_matmul) {
    return "";
  }
  if (has("stride")) {
    return is_wide ? kWidthStride : "stride";
  }
  if (has(kDilation)) {
    return is_wide ? kWidthDilation : kDilation;
  }
  if (text.ends_with(kGroups)) {
    return kGroups;
  }
  if (has("pad")) {
    return has("padded") ? "" : kPadding;
  }
  if (has("channel")) {
    return of_result ? "filters" : "channels";
  }
  if (of_filter && (has("num") || has("count") || text == "filters" || text == "kernels")) {
    return "filters";
  }
  if (of_result || !(of_filter || has("height") || has("width") || has("ifmap") || has("input"))) {
    return "";
  }
  if (has("height") || (!is_wide && text.ends_with('h'))) {
    return of_filter ? "filter height" : "height";
  }
  return is_wide ? (of_filter ? "filter width" : "width") : "";
}

std::ptrdiff_t count_sizes(const CsvRow& row, bool is_matmul) {
  return std::ranges::count_if(
      Columns{.is_matmul = is_matmul}.size_names(), [&](std::string_view size) {
        return std::ranges::any_of(
            row.cells, [&](const std::string& cell) { return meaning(cell, is_matmul) == size; });
      });
}

bool holds_matmuls(const CsvRow& header, const CsvRow& first) {
  // The headings M and K of a matmul can also mean a convolution's number of filters.
  if (count_sizes(header, false) > 2) {
    return false;
  }
  const CsvRow& widest = header.cells.empty() ? first : header;
  return count_sizes(header, true) == std::ssize(kMatmulColumns) ||
         (widest.cells.size() <= kMatmulColumns.size() + 2 &&
          count_numbers(first) < kConvolutionColumns.size());
}

/// The column of each recognised heading. If two headings mean the same, the first is used.
std::map<std::string_view, size_t> named_columns(const CsvRow& header, bool is_matmul) {
  std::map<std::string_view, size_t> named;
  for (size_t column = 0; column < header.cells.size(); ++column) {
    const std::string_view meant = meaning(header.cells[column], is_matmul);
    if (!named.emplace(meant, column).second && meant == "stride") {
      named.emplace(kWidthStride, column);
    }
  }
  return named;
}

/// Takes the sizes from their usual columns, which follow the name. The name may itself follow an
/// index column.
void place_as_usual(Columns& columns, const CsvRow& header, const CsvRow& first) {
  const bool is_indexed = !header.cells.empty() && meaning(header.cells[0], false) == kBlank &&
                          is_numeric(first.cell(0)) && !first.cell(1).empty() &&
                          !is_numeric(first.cell(1));
  columns.name = is_indexed ? 1 : 0;
  const Names sizes = columns.size_names();
  const auto meaning_at = [&](size_t index) {
    return meaning(header.cell(columns.name + 1 + index), columns.is_matmul);
  };
  // If a heading is in its usual column, a repeat of it in another column is ignored. Many of
  // SCALE-Sim's own files have "IFMAP Width" above both the height and the width.
  std::set<std::string_view> in_place;
  for (size_t index = 0; index < sizes.size(); ++index) {
    if (meaning_at(index) == sizes[index]) {
      in_place.insert(sizes[index]);
    }
  }
  for (const std::string_view size : sizes) {
    const size_t column = columns.name + 1 + columns.sizes.size();
    const std::string_view meant = meaning_at(columns.sizes.size());
    require(
        meant.empty() || meant == kBlank || in_place.contains(meant),
        "the heading {} stands where the {} should be, and the others do not say where each size "
        "is; head the columns {}, in any order",
        quote(header.cell(column)), size, fmt::join(columns.size_names(), ", "));
    columns.sizes.push_back(column);
  }
}

}  // namespace

bool is_numeric(std::string_view cell) {
  return cell.find_first_of("0123456789") < cell.find_first_of("eE") &&
         cell.find_first_not_of("0123456789+-.,eE") == std::string_view::npos;
}

size_t count_numbers(const CsvRow& row) {
  return static_cast<size_t>(std::count_if(row.cells.begin() + 1, row.cells.end(), is_numeric));
}

Rows::const_iterator find_header(Rows::const_iterator begin, Rows::const_iterator end) {
  auto header = end;
  std::ptrdiff_t most = 0;
  for (auto row = begin; row != end; ++row) {
    const std::ptrdiff_t known = count_sizes(*row, true) + count_sizes(*row, false);
    if (row->cells.size() > 2 && count_numbers(*row) == 0 && known >= most) {
      header = row;
      most = known;
    }
  }
  return header;
}

Columns find_columns(const CsvRow& header, const CsvRow& first) {
  Columns columns{.is_matmul = holds_matmuls(header, first)};
  const auto named = named_columns(header, columns.is_matmul);
  const auto is_size = [&](size_t column) { return std::ranges::count(columns.sizes, column) > 0; };
  const auto column_of = [&](std::string_view meant) {
    return named.contains(meant) && !is_size(named.at(meant)) ? named.at(meant) : Columns::kNone;
  };
  if (count_sizes(header, columns.is_matmul) == std::ssize(columns.size_names())) {
    for (const std::string_view size : columns.size_names()) {
      columns.sizes.push_back(named.at(size));
    }
    columns.name = column_of(kName);
    for (size_t column = 0;
         columns.name == Columns::kNone && column < std::ranges::min(columns.sizes); ++column) {
      const bool is_last = column + 1 == std::ranges::min(columns.sizes);
      if (!is_numeric(first.cell(column)) ||
          (is_last && column == 0 && column != column_of(kBatch))) {
        columns.name = column;
      }
    }
  } else {
    place_as_usual(columns, header, first);
  }
  columns.batch = column_of(kBatch);
  columns.width_stride = column_of(kWidthStride);
  columns.dilation = column_of(kDilation);
  columns.width_dilation = column_of(kWidthDilation);
  columns.groups = column_of(kGroups);
  columns.sparsity = column_of(kSparsity);
  if (const size_t next = std::ranges::max(columns.sizes) + 1;
      meaning(header.cell(next), columns.is_matmul) == kBlank) {
    columns.unnamed = next;
  }
  for (size_t column = 0; column < header.cells.size(); ++column) {
    const std::array used{columns.name,     columns.batch,          columns.width_stride,
                          columns.dilation, columns.width_dilation, columns.groups,
                          columns.sparsity};
    const std::string_view meant = meaning(header.cells[column], columns.is_matmul);
    if (!is_size(column) && std::ranges::count(used, column) == 0 && meant != kBlank) {
      (meant == kPadding ? columns.padding : columns.unknown).push_back(column);
    }
  }
  return columns;
}

}  // namespace tpusim::scalesim
