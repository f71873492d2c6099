// The processing element. Highway compiles this header once for each SIMD target, hence the guard
// that toggles.
#if defined(TPUSIM_PE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TPUSIM_PE_INL_H
#undef TPUSIM_PE_INL_H
#else
#define TPUSIM_PE_INL_H
#endif

#include <hwy/highway.h>

#include "models/array/grid_ports.h"
#include "models/numerics/multiply_accumulate-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tpusim::HWY_NAMESPACE {

/// The registers and wires of a PE, or of the first of several neighbours in a row.
struct PeRegisters {
  const float* eastbound = nullptr;  ///< The operand that is passing through
  float* southbound = nullptr;       ///< The partial sum; or, where sums stay, the other operand
  float* held = nullptr;             ///< The stationary operand or sum
  float* shadow = nullptr;           ///< The next stationary operand, or the last finished sum
  const float* bus_in = nullptr;
  float* bus_out = nullptr;
};

using OnePe = hn::CappedTag<float, 1>;

/// Steps as many adjacent PEs as `lanes` has through one cycle, all under the same control bits. On
/// entry, `southbound` holds the output of the PE above from the previous cycle.
///
/// Bubbles and padding need no gating. Either both factors are zero, and adding +0 changes no sum
/// that started from +0, or the result is never collected.
template <bool SumsStay, typename Lanes>
HWY_INLINE void step_pe(Lanes lanes, PeControl control, SumType accumulator,
                        const PeRegisters& pe) {
  const auto load = [lanes](const float* from) HWY_ATTR { return hn::LoadU(lanes, from); };
  const auto copy = [&](PeControl bit, const float* from, float* to) HWY_ATTR {
    if ((control & bit) != 0) {
      hn::StoreU(load(from), lanes, to);
    }
  };
  const auto accumulate = [&](auto sum, const float* factor, float* to) HWY_ATTR {
    const auto a = load(pe.eastbound);
    const auto b = load(factor);
    const bool of_floats = (control & kPeInteger) == 0;
    const auto wide =
        of_floats ? multiply_accumulate(sum, a, b) : multiply_accumulate_integers(lanes, sum, a, b);
    hn::StoreU(is_floating(accumulator) == of_floats ? narrow_sums(lanes, accumulator, wide) : wide,
               lanes, to);
  };
  if constexpr (SumsStay) {
    copy(kPeDrain, pe.shadow, pe.bus_out);
    const auto sum = (control & kPeClear) != 0 ? hn::Zero(lanes) : load(pe.held);
    accumulate(sum, pe.southbound, pe.held);
    copy(kPeRetire, pe.held, pe.shadow);
  } else {
    copy(kPeSwap, pe.shadow, pe.held);
    copy(kPeLatch, pe.bus_in, pe.shadow);
    accumulate(load(pe.southbound), pe.held, pe.southbound);
  }
}

}  // namespace tpusim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
