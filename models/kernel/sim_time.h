// SystemC's time in the project's units. Assumes the kernel's default resolution of 1 ps.
#pragma once

#include <sysc/kernel/sc_simcontext.h>
#include <sysc/kernel/sc_time.h>

#include "models/base/clock.h"

namespace tpusim {

inline sc_core::sc_time to_sc_time(Picoseconds time) {
  return sc_core::sc_time::from_value(static_cast<uint64_t>(time.count()));
}

inline Picoseconds from_sc_time(const sc_core::sc_time& time) {
  return Picoseconds(static_cast<int64_t>(time.value()));
}

inline Picoseconds time_now() {
  return from_sc_time(sc_core::sc_get_curr_simcontext()->time_stamp());
}

inline Cycles cycle_now(Clock clock) { return clock.cycle_at(time_now()); }

/// The delay from now to the edge that begins `cycle`.
inline sc_core::sc_time delay_until(Clock clock, Cycles cycle) {
  return to_sc_time(clock.edge(cycle) - time_now());
}

}  // namespace tpusim
