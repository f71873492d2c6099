#include "sim/studies/values/error_figures.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tpusim {
namespace {

/// A Frobenius norm, kept as largest x sqrt(squares) so that no square overflows or vanishes.
struct Norm {
  double largest = 0;
  double squares = 0;

  void add(double value) {
    const double size = std::abs(value);
    if (size > largest) {
      squares = 1 + squares * (largest / size) * (largest / size);
      largest = size;
    } else if (size > 0) {
      squares += (size / largest) * (size / largest);
    }
  }
};

}  // namespace

ErrorFigures measure_error(std::span<const double> results, std::span<const double> reference) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const int64_t not_finite =
      std::ranges::count_if(results, [](double value) { return !std::isfinite(value); });
  Norm error;
  Norm whole;
  for (size_t i = 0; i < results.size(); ++i) {
    if (std::isfinite(results[i]) && std::isfinite(reference[i])) {
      error.add(results[i] - reference[i]);
      whole.add(reference[i]);
    } else if (results[i] != reference[i] &&
               !(std::isnan(results[i]) && std::isnan(reference[i]))) {
      return {kInfinity, kInfinity, not_finite};
    }
  }
  const double relative =
      error.largest == 0 ? 0
                         : error.largest / whole.largest * std::sqrt(error.squares / whole.squares);
  return {error.largest, relative, not_finite};
}

}  // namespace tpusim
