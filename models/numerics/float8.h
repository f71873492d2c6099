// The two 8-bit floats of Micikevicius et al., "FP8 formats for deep learning" (2022), held as
// floats.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace tpusim {

struct Float8Format {
  int fraction_bits;
  /// The exponent of the smallest normal number.
  int least_exponent;
  float largest;
  /// In a format without infinities, a value that overflows becomes NaN.
  bool has_infinity;
};

inline constexpr Float8Format kE4M3{3, -6, 448, false};
inline constexpr Float8Format kE5M2{2, -14, 57344, true};

/// Rounds to nearest, with ties to even, and keeps subnormals.
inline float round_to_float8(const Float8Format& format, float value) {
  if (std::isnan(value) || value == 0) {
    return value;
  }
  const int exponent = std::clamp(std::ilogb(value), format.least_exponent,
                                  std::numeric_limits<float>::max_exponent) -
                       format.fraction_bits;
  const float rounded = std::ldexp(std::rint(std::ldexp(value, -exponent)), exponent);
  if (std::abs(rounded) <= format.largest) {
    return rounded;
  }
  return format.has_infinity ? std::copysign(std::numeric_limits<float>::infinity(), value)
                             : std::numeric_limits<float>::quiet_NaN();
}

}  // namespace tpusim
