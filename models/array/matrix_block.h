// The unit of work of the matrix units: a product of operands that are resident in VMEM.
#pragma once

#include <cstdint>

#include "models/numerics/data_type.h"
#include "models/numerics/sparsity.h"

namespace tpusim {

/// A matrix in host memory.
template <typename Element>
struct MatrixView {
  Element* data = nullptr;
  int64_t row_stride = 0;
  int64_t col_stride = 0;

  [[nodiscard]] Element& at(int64_t row, int64_t col) const {
    return data[row * row_stride + col * col_stride];
  }
  [[nodiscard]] MatrixView from(int64_t row, int64_t col) const {
    return {&at(row, col), row_stride, col_stride};
  }
  [[nodiscard]] MatrixView transposed() const { return {data, col_stride, row_stride}; }
};

/// The real operands and sums of a block with one group and one tap. The operands are given as
/// stored; the feeder rounds them to the type that the array multiplies. An int8 operand is a
/// whole number in an ordinary float, but each of its sums is the bits of an int32.
struct BlockValues {
  MatrixView<const float> lhs;  ///< m x k
  MatrixView<const float> rhs;  ///< k x n
  MatrixView<float> sums;       ///< m x n
  /// The compiler has exchanged the left and right operands. Each operand keeps the bf16 parts that
  /// it had in each pass, so that the sums keep their exact bits.
  bool is_swapped = false;

  [[nodiscard]] bool present() const { return sums.data != nullptr; }
};

/// `groups` independent products, each of an m x (taps k) matrix and a (taps k) x n matrix.
struct MatrixBlock {
  int64_t groups = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  /// The number of runs of k, such as a convolution's filter taps. Two runs never share a fold,
  /// except under output-stationary, where a fold streams them end to end.
  int64_t taps = 1;
  /// Pieces that the streamed loop is cut into, each a fold of its own, to occupy more arrays.
  /// Always 1 under output-stationary, whose streamed loop is k.
  int64_t slices = 1;
  /// The type in which the arrays multiply.
  DataType type = DataType::BFloat16;
  /// 1, or 3 or 6 to multiply fp32 operands as sums of bf16 parts.
  int64_t passes = 1;
  /// Adds to the sums of the previous block on the same outputs instead of starting from zero.
  bool accumulate = false;
  /// No later block adds to these sums. Under output-stationary, unfinished sums stay in the PEs,
  /// so a block that accumulates or is not the last must be a single wave.
  bool last = true;
  BlockValues values;
  /// The N:M sparsity whose zeros the arrays skip. The zeros are in the left operand if
  /// `lhs_is_sparse`, and otherwise in the right.
  Sparsity skipped;
  bool lhs_is_sparse = false;

  /// The length of k once the skipped zeros are removed.
  [[nodiscard]] int64_t depth() const { return skipped.kept_of(k); }
};

}  // namespace tpusim
