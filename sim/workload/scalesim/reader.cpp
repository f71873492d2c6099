// SCALE-Sim's topology files: a header, then one standalone matmul or convolution in each row.
#include "sim/workload/scalesim/reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "models/base/integer.h"
#include "sim/graph/builder.h"
#include "sim/graph/shapes.h"
#include "sim/support/csv.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "sim/workload/scalesim/columns.h"

namespace tpusim::scalesim {
namespace {

constexpr auto kTotalNames = std::to_array<std::string_view>({"total", "totals", "grand total"});

/// A row of one cell is a section's title, unless it is a layer written with a different separator
/// from the rest of the file.
bool is_title(const CsvRow& row) {
  if (row.cells.size() > 1) {
    return false;
  }
  std::string text = row.cells[0];
  std::erase(text, '"');
  const std::vector<CsvRow> alone = parse_csv(text);
  return alone.empty() || count_numbers(alone[0]) < kMatmulColumns.size();
}

int64_t parse_size(std::string_view cell, std::string_view column) {
  if (lower_case(cell).find("e+") != std::string::npos) {
    const double value = parse_real(cell, std::string(column));
    require(value >= 1 && value < 0x1p53 && value == std::floor(value),
            "{}: expected a whole number from 1 up, not {}", column, quote(cell));
    return static_cast<int64_t>(value);
  }
  const size_t mark = cell.find_first_of(",. ");
  require(mark == std::string_view::npos || cell.size() != mark + 4 ||
              cell.find_first_not_of("0123456789,. ") != std::string_view::npos,
          "{}: {} is ambiguous, since '{}' may group thousands or end the number; write a whole "
          "number in digits alone",
          column, quote(cell), cell.substr(std::min(mark, cell.size()), 1));
  // Spreadsheets and data frames write 224 as 224.0. Three zeros are not stripped, since they could
  // be a group of thousands.
  for (const std::string_view zeros : {".0", ".00", ",0", ",00"}) {
    if (cell.ends_with(zeros)) {
      cell.remove_suffix(zeros.size());
      break;
    }
  }
  return parse_integer(cell, std::string(column), 1);
}

class TopologyReader {
 public:
  TopologyReader(const std::string& path, Columns columns, const WorkloadOptions& options)
      : path_(path),
        builder_(file_stem(path)),
        columns_(std::move(columns)),
        forced_batch_(options.batch) {}

  void add_row(const CsvRow& row) {
    if (find_name(row.cell(columns_.name), kTotalNames)) {
      builder_.warn(fmt::format("{}:{}: skipped as a row of totals; rename it if it is a layer",
                                path_, row.line));
      return;
    }
    Shape sizes;
    for (size_t index = 0; index < columns_.sizes.size(); ++index) {
      const std::string_view cell = row.cell(columns_.sizes[index]);
      require(!cell.empty(), "the row has no {}; a layer needs a name, then {}",
              columns_.size_names()[index], fmt::join(columns_.size_names(), ", "));
      sizes.push_back(parse_size(cell, columns_.size_names()[index]));
    }
    std::string name(row.cell(columns_.name));
    if (name.empty()) {
      name = fmt::format("line{}", row.line);
    }
    const int64_t own_batch = optional_size(row, columns_.batch, "batch").value_or(1);
    const int64_t batch = forced_batch_.value_or(own_batch);
    const std::string_view unnamed = row.cell(columns_.unnamed);
    Sparsity sparsity;
    read_sparsity(unnamed, sparsity);
    read_sparsity(row.cell(columns_.sparsity), sparsity);
    for (const size_t column : columns_.unknown) {
      read_sparsity(row.cell(column), sparsity);
      if (is_numeric(row.cell(column))) {
        left_out_.insert(column);
      }
    }
    batch_ = std::gcd(batch_, batch);
    if (columns_.is_matmul) {
      const TensorId input =
          builder_.input(name + "/input", {checked_mul(sizes[0], batch), sizes[2]});
      builder_.matmul(name, input, add_weights(name, {sizes[2], sizes[1]}, sparsity));
    } else {
      const size_t column = columns_.width_stride == Columns::kNone && is_numeric(unnamed)
                                ? columns_.unnamed
                                : columns_.width_stride;
      sizes.push_back(optional_size(row, column, "stride along the width").value_or(sizes.back()));
      add_convolution(row, name, batch, sizes, sparsity);
    }
  }

  Graph finish(const CsvRow& header) {
    std::vector<std::string> headings;
    for (const size_t column : left_out_) {
      headings.push_back(quote(header.cell(column)));
    }
    if (!headings.empty()) {
      builder_.warn(
          fmt::format("{}:{}: the numbers under {} are left out, since no size has that heading",
                      path_, header.line, fmt::join(headings, ", ")));
    }
    Graph graph = builder_.finish();
    graph.batch = batch_;
    return graph;
  }

 private:
  static std::optional<int64_t> optional_size(const CsvRow& row, size_t column,
                                              std::string_view name) {
    return row.cell(column).empty() ? std::nullopt
                                    : std::optional(parse_size(row.cell(column), name));
  }

  static void read_sparsity(std::string_view cell, Sparsity& sparsity) {
    if (const auto ratio = split(cell, ':'); ratio.size() == 2 && is_numeric(trim(ratio[0]))) {
      sparsity = parse_sparsity(cell, "sparsity");
    }
  }

  TensorId add_weights(const std::string& layer, Shape shape, Sparsity sparsity) {
    const TensorId weights = builder_.parameter(layer + "/weights", std::move(shape));
    builder_.tensor(weights).packing.sparsity = sparsity;
    return weights;
  }

  /// Refuses a row with a padding column that is not zero. SCALE-Sim's sizes include the padding,
  /// but the sizes that a framework lists beside a padding do not.
  void check_no_padding(const CsvRow& row) const {
    for (const size_t column : columns_.padding) {
      const std::string_view cell = row.cell(column);
      require(cell.find_first_of("123456789") == std::string_view::npos &&
                  !equal_ignoring_case(cell, "same"),
              "the padding {} is ambiguous, since the height and width may or may not include it; "
              "make them include it, and remove the column",
              quote(cell));
    }
  }

  /// `sizes` holds the values of kConvolutionColumns, followed by the stride along the width.
  void add_convolution(const CsvRow& row, const std::string& name, int64_t batch,
                       const Shape& sizes, Sparsity sparsity) {
    check_no_padding(row);
    const int64_t dilation = optional_size(row, columns_.dilation, "dilation").value_or(1);
    const Shape dilations{
        dilation,
        optional_size(row, columns_.width_dilation, "dilation along the width").value_or(dilation)};
    std::vector<Window> windows;
    for (size_t axis = 0; axis < 2; ++axis) {
      const int64_t span = checked_add(checked_mul(sizes[2 + axis] - 1, dilations[axis]), 1);
      require(span <= sizes[axis],
              "layer {}: the filter's {} of {} is larger than the input's {}, which must include "
              "any padding",
              quote(name), kConvolutionColumns[axis], span, sizes[axis]);
      windows.push_back(pad_to_round_up(
          sizes[axis],
          {.size = sizes[2 + axis], .stride = sizes[6 + axis], .dilation = dilations[axis]}));
    }
    const int64_t channels = sizes[4];
    const bool is_depthwise = name.find("DP") != std::string::npos;
    const int64_t groups =
        is_depthwise ? channels : optional_size(row, columns_.groups, "groups").value_or(1);
    const int64_t filters = is_depthwise ? checked_mul(sizes[5], groups) : sizes[5];
    require(channels % groups == 0 && filters % groups == 0,
            "layer {}: {} groups do not divide its {} channels and {} filters; give the totals of "
            "all groups",
            quote(name), groups, channels, filters);
    const TensorId image = builder_.input(name + "/input", {batch, channels, sizes[0], sizes[1]});
    const TensorId filter =
        add_weights(name, {filters, channels / groups, sizes[2], sizes[3]}, sparsity);
    builder_.convolution(name, image, filter, std::move(windows), groups);
  }

  std::string path_;
  GraphBuilder builder_;
  Columns columns_;
  std::optional<int64_t> forced_batch_;
  /// The greatest common divisor of the rows' batches.
  int64_t batch_ = 0;
  std::set<size_t> left_out_;
};

}  // namespace

Graph read(const std::string& path, const WorkloadOptions& options) {
  located([&] { return path; }, [&] { check_shape_options(options, "a SCALE-Sim topology"); });
  const std::string text = read_text_file(path);
  const Rows rows = located([&] { return path; }, [&] { return parse_csv(text); });
  // Titles may come before the header, and the header may be missing.
  auto first = std::ranges::find_if(
      rows, [](const CsvRow& row) { return count_numbers(row) >= kMatmulColumns.size(); });
  const auto heading = find_header(rows.begin(), first);
  const CsvRow header = heading == first ? CsvRow{} : *heading;
  first = header.cells.empty() ? rows.begin() : heading + 1;
  first = std::find_if_not(first, rows.end(), is_title);
  if (first == rows.end()) {
    refuse("{}: there are no layers; expected a header, then rows of 'name, {}' or 'name, {}'",
           path, fmt::join(kMatmulColumns, ", "), fmt::join(kConvolutionColumns, ", "));
  }
  TopologyReader reader(path,
                        located([&] { return fmt::format("{}:{}", path, header.line); },
                                [&] { return find_columns(header, *first); }),
                        options);
  for (const CsvRow& row : std::span(first, rows.end())) {
    if (!is_title(row) && row.cells != header.cells) {
      located([&] { return fmt::format("{}:{}", path, row.line); }, [&] { reader.add_row(row); });
    }
  }
  return located([&] { return path; }, [&] { return reader.finish(header); });
}

}  // namespace tpusim::scalesim
