// How logic and SRAM scale with the process.
#pragma once

#include "sim/config/chip_config.h"

namespace tpusim {

struct Process {
  double nanometres = 0;
  /// The area of logic, relative to 45 nm.
  double logic_area = 0;
  /// The area of the SRAM cells alone, without their periphery.
  double sram_mm2_per_mebibyte = 0;
  double sram_watts_per_mebibyte = 0;

  /// The energy of an operation in this process, relative to its energy in another.
  [[nodiscard]] double energy_over(double other_nanometres) const;
};

/// The chip's `process` if it is set, else the process that its energy costs were given for, else 7
/// nm.
Process process_of(const ChipConfig& chip);

}  // namespace tpusim
