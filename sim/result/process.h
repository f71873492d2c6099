// How logic and SRAM scale with the process.
#pragma once

#include "sim/config/chip_config.h"

namespace tpusim {

struct Process {
  double nanometres = 0;
  /// Of logic, over that at 45 nm.
  double logic_area = 0;
  /// Of bare cells.
  double sram_mm2_per_mebibyte = 0;
  double sram_watts_per_mebibyte = 0;

  /// What an operation costs here, over its cost in another process.
  [[nodiscard]] double energy_over(double other_nanometres) const;
};

/// The chip's `process`; else that of its energy costs, if they name one; else 7 nm.
Process process_of(const ChipConfig& chip);

}  // namespace tpusim
