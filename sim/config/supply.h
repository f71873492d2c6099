// The voltage that a chip's clock needs, and what the two do to its logic.
#pragma once

#include <string>

#include "sim/config/chip_config.h"

namespace tpusim {

struct Supply {
  double volts = 0;
  /// The square of the voltage over the nominal one. Energy and leakage both follow it.
  double power_scale = 1;
  /// The area of logic that meets the clock, over its area at the nominal clock and voltage.
  double gate_size = 1;

  /// The factor on the energy of logic. Gates are taken for half of what switches, and wires for
  /// the rest.
  [[nodiscard]] double logic_energy() const { return power_scale * (1 + gate_size) / 2; }
};

Supply supply_of(const ChipConfig& chip);

/// Throws InputError at `place` if the clock is far beyond what the process and the voltage allow.
void check_clock(const ChipConfig& chip, const std::string& place);

}  // namespace tpusim
