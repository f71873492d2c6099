// Integer arithmetic on sizes and counts.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>

namespace tpusim {

__extension__ using Int128 = __int128;

constexpr double real(int64_t count) { return static_cast<double>(count); }

/// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return a <= b ? (a > 0 ? 1 : 0) : (a - 1) / b + 1;
}

constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// Rounds an amount up to whole units. A rounding error does not add a unit.
inline int64_t whole_units(double amount) {
  constexpr double kRoundingError = 1e-3;
  return static_cast<int64_t>(std::ceil(std::min(amount - kRoundingError, 0x1p62)));
}

/// floor(a * b / c), with no overflow in the product.
constexpr int64_t mul_div(int64_t a, int64_t b, int64_t c) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product)
             ? static_cast<int64_t>(static_cast<Int128>(a) * b / c)
             : product / c;
}

/// Throws std::overflow_error rather than wrap.
inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    throw std::overflow_error("a count exceeds 2^63");
  }
  return product;
}

/// Throws std::overflow_error rather than wrap.
inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) {
    throw std::overflow_error("a count exceeds 2^63");
  }
  return sum;
}

}  // namespace tpusim
