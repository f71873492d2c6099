// SCALE-Sim's topology files: a header, then a standalone matmul or convolution a row.
#include "sim/workload/scalesim/reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "models/base/integer.h"
#include "sim/graph/builder.h"
#include "sim/graph/shapes.h"
#include "sim/support/csv.h"
#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "sim/workload/common/matmul.h"

namespace tpusim::scalesim {
namespace {

using Rows = std::vector<CsvRow>;

constexpr auto kTotalNames = std::to_array<std::string_view>({"total", "totals", "grand total"});
constexpr auto kMatmulColumns = std::to_array<std::string_view>({"M", "N", "K"});
constexpr auto kConvolutionColumns = std::to_array<std::string_view>(
    {"height", "width", "filter height", "filter width", "channels", "filters", "stride"});

/// What the columns hold. `name` and `sizes` are column numbers, the latter in the order above.
struct Layout {
  bool is_matmul = false;
  size_t name = 0;
  std::vector<size_t> sizes;
  /// The heading of the optional column after the sizes, in lower case.
  std::string extra_heading;

  [[nodiscard]] Names columns() const {
    return is_matmul ? Names(kMatmulColumns) : Names(kConvolutionColumns);
  }
  [[nodiscard]] size_t extra() const { return sizes.size() + 1; }
  [[nodiscard]] bool has_batch() const { return extra_heading.find("batch") != std::string::npos; }
};

bool is_numeric(std::string_view cell) {
  return cell.find_first_of("0123456789") < cell.find_first_of("eE") &&
         cell.find_first_not_of("0123456789+-.,eE") == std::string_view::npos;
}

size_t count_numbers(const CsvRow& row) {
  return static_cast<size_t>(std::count_if(row.cells.begin() + 1, row.cells.end(), is_numeric));
}

/// A lone cell names a section, unless it is a layer whose separators differ from the file's.
bool is_title(const CsvRow& row) {
  if (row.cells.size() > 1) {
    return false;
  }
  std::string text = row.cells[0];
  std::erase(text, '"');
  const std::vector<CsvRow> alone = parse_csv(text);
  return alone.empty() || count_numbers(alone[0]) < kMatmulColumns.size();
}

/// The place in the usual order, from 0 for the name, of the column with this heading.
std::optional<size_t> usual_column(const std::string& heading, bool is_matmul) {
  const auto has = [&](std::string_view word) { return heading.find(word) != std::string::npos; };
  if (has("name") || heading == "layer") {
    return 0;
  }
  std::string size = heading;
  if (!is_matmul && (has("stride") || has("channel"))) {
    size = has("stride") ? "stride" : "channels";
  } else if (!is_matmul && (has("height") || has("width"))) {
    size = std::string(has("filter") ? "filter " : "") + (has("height") ? "height" : "width");
  } else if (has("filter") && (has("num") || has("filters"))) {
    size = "filters";
  }
  const auto found = find_name(size, Layout{.is_matmul = is_matmul}.columns());
  return found ? std::optional(*found + 1) : std::nullopt;
}

/// Of the rows above the first layer, the last that is most like a header; else `end`.
Rows::const_iterator find_header(Rows::const_iterator begin, Rows::const_iterator end) {
  const auto is_known = [](const std::string& cell) {
    return usual_column(lower_case(cell), true) || usual_column(lower_case(cell), false);
  };
  auto header = end;
  std::ptrdiff_t most = 0;
  for (auto row = begin; row != end; ++row) {
    const std::ptrdiff_t known = std::ranges::count_if(row->cells, is_known);
    if (row->cells.size() > 2 && count_numbers(*row) == 0 && known >= most) {
      header = row;
      most = known;
    }
  }
  return header;
}

/// Headings are worded freely, so they decide the order only if they name every column.
Layout find_layout(const CsvRow& header, const CsvRow& first) {
  const auto is_heading = [&](std::string_view name) {
    return std::ranges::any_of(header.cells,
                               [&](const auto& c) { return equal_ignoring_case(c, name); });
  };
  const CsvRow& widest = header.cells.empty() ? first : header;
  Layout layout;
  layout.is_matmul = std::ranges::all_of(kMatmulColumns, is_heading)
                         ? !is_heading("stride") && !is_heading("strides")
                         : widest.cells.size() <= kMatmulColumns.size() + 2 &&
                               count_numbers(first) < kConvolutionColumns.size();
  std::vector<size_t> usual(layout.columns().size() + 1);
  std::iota(usual.begin(), usual.end(), 0);
  std::vector<size_t> named(usual.size(), usual.size());
  for (const size_t column : usual) {
    const auto place = usual_column(lower_case(header.cell(column)), layout.is_matmul);
    if (place || column == 0) {
      named[place.value_or(0)] = column;
    }
  }
  const std::vector<size_t>& order = std::ranges::is_permutation(named, usual) ? named : usual;
  layout.name = order[0];
  layout.sizes.assign(order.begin() + 1, order.end());
  layout.extra_heading = lower_case(header.cell(layout.extra()));
  return layout;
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
  // Spreadsheets and data frames write 224 as 224.0. Three zeros could be a thousand.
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
  TopologyReader(const std::string& path, Layout layout, const WorkloadOptions& options)
      : path_(path),
        builder_(file_stem(path)),
        layout_(std::move(layout)),
        forced_batch_(options.batch) {}

  void add_row(const CsvRow& row) {
    if (find_name(row.cell(layout_.name), kTotalNames)) {
      builder_.warn(fmt::format("{}:{}: skipped as a row of totals; rename it if it is a layer",
                                path_, row.line));
      return;
    }
    Shape sizes;
    for (size_t index = 0; index < layout_.sizes.size(); ++index) {
      const std::string_view cell = row.cell(layout_.sizes[index]);
      require(!cell.empty(), "the row has no {}; a layer needs a name, then {}",
              layout_.columns()[index], fmt::join(layout_.columns(), ", "));
      sizes.push_back(parse_size(cell, layout_.columns()[index]));
    }
    std::string name(row.cell(layout_.name));
    if (name.empty()) {
      name = fmt::format("line{}", row.line);
    }
    const std::optional<int64_t> extra = read_extra(row.cell(layout_.extra()));
    const int64_t batch = forced_batch_.value_or(layout_.has_batch() ? extra.value_or(1) : 1);
    batch_ = std::gcd(batch_, batch);
    if (layout_.is_matmul) {
      add_standalone_matmul(builder_, name, {checked_mul(sizes[0], batch), sizes[1], sizes[2]});
    } else {
      sizes.push_back(layout_.has_batch() ? sizes.back() : extra.value_or(sizes.back()));
      add_convolution(name, batch, sizes);
    }
  }

  Graph finish() {
    if (sparse_layers_ > 0) {
      builder_.warn(
          fmt::format("{}: weight sparsity is not modelled; {} sparse layer(s) run as dense", path_,
                      sparse_layers_));
    }
    Graph graph = builder_.finish();
    graph.batch = batch_;
    return graph;
  }

 private:
  /// The batch or the stride along the width, unless the cell holds sparsity or a note.
  std::optional<int64_t> read_extra(std::string_view cell) {
    if (const auto ratio = split(cell, ':'); ratio.size() == 2 && is_numeric(trim(ratio[0]))) {
      const int64_t kept = parse_size(ratio[0], "sparsity");
      sparse_layers_ += kept < parse_integer(ratio[1], "sparsity", kept) ? 1 : 0;
      return {};
    }
    const bool is_stride =
        !layout_.is_matmul &&
        (is_numeric(cell) || layout_.extra_heading.find("stride") != std::string::npos);
    if (cell.empty() || !(layout_.has_batch() || is_stride)) {
      return {};
    }
    return parse_size(cell, layout_.has_batch() ? "batch" : "stride along the width");
  }

  /// `sizes` has the convolution's columns, then the stride along the width.
  void add_convolution(const std::string& name, int64_t batch, const Shape& sizes) {
    std::vector<Window> windows;
    for (size_t axis = 0; axis < 2; ++axis) {
      require(sizes[2 + axis] <= sizes[axis],
              "layer {}: the filter's {} of {} is larger than the input's {}, which must include "
              "any padding",
              quote(name), kConvolutionColumns[axis], sizes[2 + axis], sizes[axis]);
      windows.push_back(
          pad_to_round_up(sizes[axis], {.size = sizes[2 + axis], .stride = sizes[6 + axis]}));
    }
    const int64_t channels = sizes[4];
    const int64_t groups = name.find("DP") == std::string::npos ? 1 : channels;
    const TensorId image = builder_.input(name + "/input", {batch, channels, sizes[0], sizes[1]});
    const TensorId filter = builder_.parameter(
        name + "/weights", {checked_mul(sizes[5], groups), channels / groups, sizes[2], sizes[3]});
    builder_.convolution(name, image, filter, std::move(windows), groups);
  }

  std::string path_;
  GraphBuilder builder_;
  Layout layout_;
  std::optional<int64_t> forced_batch_;
  /// The largest batch that divides every row's.
  int64_t batch_ = 0;
  int sparse_layers_ = 0;
};

}  // namespace

Graph read(const std::string& path, const WorkloadOptions& options) {
  located([&] { return path; }, [&] { check_shape_options(options, "a SCALE-Sim topology"); });
  const std::string text = read_text_file(path);
  const Rows rows = located([&] { return path; }, [&] { return parse_csv(text); });
  // Titles may stand above the header, and the header may be missing.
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
  TopologyReader reader(path, find_layout(header, *first), options);
  for (const CsvRow& row : std::span(first, rows.end())) {
    if (!is_title(row) && row.cells != header.cells) {
      located([&] { return fmt::format("{}:{}", path, row.line); }, [&] { reader.add_row(row); });
    }
  }
  return located([&] { return path; }, [&] { return reader.finish(); });
}

}  // namespace tpusim::scalesim
