// How logic, SRAM, voltage and speed scale with the process.
#pragma once

#include <optional>
#include <string_view>

#include "sim/config/chip_config.h"

namespace tpusim {

/// Only the ratio of a figure between two processes is used.
struct Process {
  double nanometres = 0;
  double logic_area = 0;
  double sram_area = 0;
  double sram_leakage = 0;
  /// The energy of an operation at the nominal voltage.
  double energy = 0;
  double voltage = 0;
  double speed = 0;

  /// The factor by which `figure` grows from the process of `other_nanometres` to this one.
  [[nodiscard]] double over(double other_nanometres, double Process::*figure) const;

  /// A coefficient's value in this process, as a count of its smallest unit.
  template <typename Value>
  [[nodiscard]] double scaled(const AtProcess<Value>& stated, double Process::*figure) const {
    return stated.value.real() * (stated.nanometres > 0 ? over(stated.nanometres, figure) : 1);
  }
};

inline constexpr double kFinestProcess = 2;
inline constexpr double kCoarsestProcess = 130;

/// Parses a process node such as "16 nm" or "16". Returns nothing unless the node is between
/// kFinestProcess and kCoarsestProcess.
std::optional<double> nanometres(std::string_view process);

/// The chip's `process` if it is set, else the process that its energy costs were given for, else 7
/// nm.
Process process_of(const ChipConfig& chip);

}  // namespace tpusim
