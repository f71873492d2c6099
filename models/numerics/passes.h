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

/// A product of 1, 3 or 6 passes uses that many entries from the start of this table. The order of
/// the passes is an assumption.
inline constexpr std::array<PassParts, 6> kPasses{{{0, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 2}, {2, 0}}};

/// The bf16 part of an operand that a pass after the first multiplies. An infinite operand takes
/// part only in the first pass: multiplied by the other operand's lower parts, which may be zero or
/// of either sign, it would turn the sum into NaN.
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
