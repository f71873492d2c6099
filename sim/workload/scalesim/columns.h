// What the columns of a topology hold, by its header.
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

/// The numbers of the columns. One that the file lacks is past the end of every row.
struct Columns {
  static constexpr size_t kNone = SIZE_MAX;

  bool is_matmul = false;
  size_t name = kNone;
  /// In the order above.
  std::vector<size_t> sizes;
  size_t batch = kNone;
  size_t width_stride = kNone;
  size_t dilation = kNone;
  size_t width_dilation = kNone;
  size_t groups = kNone;
  std::vector<size_t> padding;
  /// The one after the sizes, if it has no heading. It may hold that stride, sparsity or a note.
  size_t unnamed = kNone;
  size_t sparsity = kNone;
  /// Those whose headings mean nothing here.
  std::vector<size_t> unknown;

  [[nodiscard]] Names size_names() const {
    return is_matmul ? Names(kMatmulColumns) : Names(kConvolutionColumns);
  }
};

bool is_numeric(std::string_view cell);
/// After the first cell.
size_t count_numbers(const CsvRow& row);

/// Of the rows above the first layer, the last that is most like a header; else `end`.
Rows::const_iterator find_header(Rows::const_iterator begin, Rows::const_iterator end);

/// Follows the headings. Sizes that none names are in their usual places, and if a heading then
/// stands in the way, this throws InputError. The header may be empty.
Columns find_columns(const CsvRow& header, const CsvRow& first);

}  // namespace tpusim::scalesim
