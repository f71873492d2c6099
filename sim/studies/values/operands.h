// The two operands of a product, and their conversion to the types of a chip.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/numerics/sparsity.h"
#include "sim/compiler/passes/precision.h"
#include "sim/studies/values/matrix.h"

namespace tpusim {

struct Operands {
  Matrix lhs;  ///< m x k
  Matrix rhs;  ///< k x n
};

struct RandomOperands {
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  uint64_t seed = 0;
  /// The largest magnitude. The default is 1 for floats, and the type's largest value for integers.
  std::optional<double> scale;
  /// If set, the values are whole numbers of this type.
  std::optional<DataType> integers;
};

/// Uniform float32 values, or whole numbers, that are the same on every host.
Operands make_operands(const RandomOperands& recipe);

/// Keeps the largest weights in each group along a column, and sets the others to zero.
void prune(Matrix& weights, Sparsity sparsity);

/// Throws InputError if a group has too many weights that are not zero.
void check_sparse(const Matrix& weights, Sparsity sparsity);

/// Throws InputError unless the shapes match and the host can hold the product.
void check_shapes(const Operands& operands);

/// The precision that stores the operands in their own type, or in float32 if their types differ.
/// Throws InputError if only one of them holds integers.
Precision own_precision(const Operands& operands);

/// Counts the operand values that rounding turned into infinity or zero.
struct RoundingLosses {
  int64_t overflowed = 0;  ///< Finite, and became infinite
  int64_t flushed = 0;     ///< Not zero, and became zero
};

/// Returns the values rounded to `stored`. Counts in `losses` the values that overflow or flush to
/// zero, either in that rounding or when the feeder rounds them again to `multiplied`. Throws
/// InputError if an integer type cannot hold a value exactly.
std::vector<float> store(const Matrix& matrix, DataType stored, DataType multiplied,
                         RoundingLosses& losses);

/// The product in fp64, row by row. Each sum runs in ascending k, so every host gives the same
/// bits.
std::vector<double> reference_product(const Operands& operands);

}  // namespace tpusim
