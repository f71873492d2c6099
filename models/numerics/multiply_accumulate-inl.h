// Highway compiles this header once for each SIMD target, hence the guard that toggles.
#if defined(TPUSIM_MULTIPLY_ACCUMULATE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TPUSIM_MULTIPLY_ACCUMULATE_INL_H
#undef TPUSIM_MULTIPLY_ACCUMULATE_INL_H
#else
#define TPUSIM_MULTIPLY_ACCUMULATE_INL_H
#endif

#include <hwy/highway.h>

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

}  // namespace tpusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
