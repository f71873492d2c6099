#pragma once

#include <cstdint>
#include <span>

namespace tpusim {

/// The error of results against their references. A result has no error if it is the same infinity
/// as its reference, or if both are NaN. In any other pair, a value that is not finite makes both
/// errors infinite.
struct ErrorFigures {
  double max_absolute = 0;
  /// The Frobenius norm of the difference, over the norm of the reference's finite elements.
  double relative = 0;
  /// The number of results that are infinite or NaN, whether or not the reference agrees.
  int64_t not_finite = 0;
};

ErrorFigures measure_error(std::span<const double> results, std::span<const double> reference);

}  // namespace tpusim
