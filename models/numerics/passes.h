// An fp32 product as a sum of bf16 products, as JAX's matmul precisions compute it. An operand x
// is the sum of the parts x0 = bf16(x), x1 = bf16(x - x0) and x2 = bf16(x - x0 - x1).
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "models/numerics/bfloat16.h"

namespace tpusim {

/// The part of each operand that a pass multiplies.
struct PassParts {
  int lhs;
  int rhs;
};

/// A product of 1, 3 or 6 passes runs that many from the start. The order is assumed.
inline constexpr std::array<PassParts, 6> kPasses{{{0, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 2}, {2, 0}}};

/// What one of the passes after the first takes of an operand. An infinity counts in the first
/// alone: times the other operand's lower parts, which may be zero or of either sign, it would
/// turn the sum into NaN.
inline float correction_part(float value, int part) {
  float rounded = round_to_bfloat16(value);
  if (!std::isfinite(rounded)) {
    return 0;
  }
  for (int i = 0; i < part; ++i) {
    value -= rounded;
    rounded = round_to_bfloat16(value);
  }
  return rounded;
}

}  // namespace tpusim
