// Highway compiles this header once for each SIMD target, hence the guard that toggles.
#if defined(TPUSIM_MULTIPLY_ACCUMULATE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TPUSIM_MULTIPLY_ACCUMULATE_INL_H
#undef TPUSIM_MULTIPLY_ACCUMULATE_INL_H
#else
#define TPUSIM_MULTIPLY_ACCUMULATE_INL_H
#endif

#include <hwy/highway.h>

#include <cmath>

#include "models/numerics/sum_type.h"

HWY_BEFORE_NAMESPACE();
namespace tpusim::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The product is rounded to fp32 before it is added. A fused multiply-add would give another
/// result where the product overflows or underflows, and only some hosts have one.
template <typename Vector>
HWY_INLINE Vector multiply_accumulate(Vector sum, Vector a, Vector b) {
  return hn::Add(sum, hn::Mul(a, b));
}

/// The factors are whole numbers whose product an fp32 holds exactly. The sum's bits are an int32,
/// which wraps.
template <typename Lanes, typename Vector>
HWY_INLINE Vector multiply_accumulate_integers(Lanes lanes, Vector sum, Vector a, Vector b) {
  const hn::RebindToUnsigned<Lanes> words;
  // A lane whose result is not used may still hold a NaN, which cannot be converted to an integer.
  const Vector whole = hn::Mul(a, b);
  const auto product =
      hn::ConvertTo(hn::RebindToSigned<Lanes>(), hn::IfThenElseZero(hn::Eq(whole, whole), whole));
  return hn::BitCast(lanes, hn::Add(hn::BitCast(words, sum), hn::BitCast(words, product)));
}

/// narrow_sum() on every lane.
template <typename Lanes, typename Vector>
HWY_INLINE Vector narrow_sums(Lanes lanes, SumType type, Vector sums) {
  if (sum_bytes(type) == 4) {
    return sums;
  }
  const hn::RebindToSigned<Lanes> words;
  const auto bits = hn::BitCast(words, sums);
  if (type == SumType::Int16) {
    return hn::BitCast(lanes, hn::ShiftRight<16>(hn::ShiftLeft<16>(bits)));
  }
  const auto below = [&](float bound)
                         HWY_ATTR { return hn::Lt(hn::Abs(sums), hn::Set(lanes, bound)); };
  const auto with_sign = [&](Vector magnitude) HWY_ATTR { return hn::CopySign(magnitude, sums); };
  const auto without = [&](auto odd, int32_t dropped) HWY_ATTR {
    const auto half = hn::Add(hn::Set(words, dropped / 2), hn::And(odd, hn::Set(words, 1)));
    return hn::BitCast(lanes, hn::AndNot(hn::Set(words, dropped), hn::Add(bits, half)));
  };
  Vector rounded;
  if (type == SumType::BFloat16) {
    rounded = hn::IfThenElse(below(0x1p-126F), with_sign(hn::Zero(lanes)),
                             without(hn::ShiftRight<16>(bits), 0xffff));
  } else {
    const Vector half = hn::Set(lanes, 0.5F);
    rounded = hn::IfThenElse(below(65520.0F), without(hn::ShiftRight<13>(bits), 0x1fff),
                             with_sign(hn::Set(lanes, HUGE_VALF)));
    rounded = hn::IfThenElse(below(0x1p-14F),
                             with_sign(hn::Sub(hn::Add(hn::Abs(sums), half), half)), rounded);
  }
  return hn::IfThenElse(hn::Eq(sums, sums), rounded, sums);
}

}  // namespace tpusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
