#include "sim/studies/values/operands.h"

#include <algorithm>
#include <array>

namespace tpusim {
namespace {

/// The width of a panel: the columns whose sums stay in vector registers during the loop over k.
constexpr int64_t kPanelCols = 16;
using PanelRow = std::array<double, kPanelCols>;

PanelRow multiply_panel(const double* row, const std::vector<PanelRow>& panel) {
  PanelRow sums{};
  for (size_t k = 0; k < panel.size(); ++k) {
#pragma GCC unroll 16
    for (int64_t col = 0; col < kPanelCols; ++col) {
      sums[col] += row[k] * panel[k][col];
    }
  }
  return sums;
}

}  // namespace

std::vector<double> reference_product(const Operands& operands) {
  const auto& [lhs, rhs] = operands;
  std::vector<double> product(lhs.rows * rhs.cols);
  std::vector<PanelRow> panel(rhs.rows);
  for (int64_t col = 0; col < rhs.cols; col += kPanelCols) {
    const int64_t width = std::min(kPanelCols, rhs.cols - col);
    for (int64_t k = 0; k < rhs.rows; ++k) {
      std::copy_n(&rhs.values[k * rhs.cols + col], width, panel[k].begin());
    }
    for (int64_t row = 0; row < lhs.rows; ++row) {
      const PanelRow sums = multiply_panel(&lhs.values[row * lhs.cols], panel);
      std::copy_n(sums.begin(), width, &product[row * rhs.cols + col]);
    }
  }
  return product;
}

}  // namespace tpusim
