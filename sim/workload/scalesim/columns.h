// Works out from a topology's header what each column holds.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "sim/support/csv.h"
#include "sim/support/text.h"

namespace tpusim::scalesim {

using Rows = std::vector<CsvRow>;

inline constexpr auto kMatmulColumns = std::to_array<std::string_view>({"M", "N", "K"});
inline constexpr auto kConvolutionColumns = std::to_array<std::string_view>(
    {"height", "width", "filter height", "filter width", "channels", "filters", "stride"});

/// The index of each column. A column that the file lacks has the index kNone, which is past the
/// end of every row.
struct Columns {
  static constexpr size_t kNone = SIZE_MAX;

  bool is_matmul = false;
  size_t name = kNone;
  /// The columns that hold a layer's sizes, in the order of kMatmulColumns or kConvolutionColumns.
  std::vector<size_t> sizes;
  size_t batch = kNone;
  size_t width_stride = kNone;
  size_t dilation = kNone;
  size_t width_dilation = kNone;
  size_t groups = kNone;
  std::vector<size_t> padding;
  /// The column after the sizes, if it has no heading. It may hold the stride along the width, the
  /// sparsity or a note.
  size_t unnamed = kNone;
  size_t sparsity = kNone;
  /// The columns whose headings are not recognised.
  std::vector<size_t> unknown;

  [[nodiscard]] Names size_names() const {
    return is_matmul ? Names(kMatmulColumns) : Names(kConvolutionColumns);
  }
};

bool is_numeric(std::string_view cell);
/// The number of numeric cells after the row's first cell.
size_t count_numbers(const CsvRow& row);

/// Among the rows above the first layer, finds the one that is most like a header, preferring the
/// last. Returns `end` if there is none.
Rows::const_iterator find_header(Rows::const_iterator begin, Rows::const_iterator end);

/// Finds the columns from their headings. Sizes without a heading are taken from their usual
/// columns, and this throws InputError if such a column has a heading that means something else.
/// The header may be empty.
Columns find_columns(const CsvRow& header, const CsvRow& first);

}  // namespace tpusim::scalesim
