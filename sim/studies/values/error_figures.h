#pragma once

#include <cstdint>
#include <span>

namespace tpusim {

/// A result that is the same infinity as its reference, or NaN where that is, has no error. Any
/// other that is not finite on both sides makes both figures infinite.
struct ErrorFigures {
  double max_absolute = 0;
  /// The Frobenius norm of the difference over that of the reference's finite elements.
  double relative = 0;
  /// Results that are infinite or NaN, rightly or not.
  int64_t not_finite = 0;
};

ErrorFigures measure_error(std::span<const double> results, std::span<const double> reference);

}  // namespace tpusim
