#include "sim/result/process.h"

#include <array>
#include <cmath>

namespace tpusim {
namespace {

/// Logic area is from Stillmaker and Baas (2017), and SRAM cell area from the foundries. SRAM
/// leakage is from CACTI 7 at 45 and 28 nm, and from NeuSim at finer processes.
constexpr auto kProcesses = std::to_array<Process>({
    {7, 0.059, 0.23, 0.17},
    {16, 0.19, 0.62, 0.40},
    {28, 0.37, 1.07, 0.44},
    {45, 1, 2.90, 1.1},
});

/// Fitted to the 45 nm and 7 nm columns of Jouppi et al., ISCA 2021, table 2.
constexpr double kEnergyExponent = 0.52;

}  // namespace

double Process::energy_over(double other_nanometres) const {
  return std::pow(nanometres / other_nanometres, kEnergyExponent);
}

// Each figure is interpolated between the two nearest rows as a power of the feature size, and
// extrapolated likewise beyond the table.
Process process_of(const ChipConfig& chip) {
  const double size =
      nanometres(chip.process)
          .value_or(nanometres(chip.energy.process).value_or(kProcesses.front().nanometres));
  size_t above = 1;
  while (above + 1 < kProcesses.size() && kProcesses[above].nanometres < size) {
    ++above;
  }
  const Process& low = kProcesses[above - 1];
  const Process& high = kProcesses[above];
  const double position =
      std::log(size / low.nanometres) / std::log(high.nanometres / low.nanometres);
  const auto at = [&](double Process::*figure) {
    return low.*figure * std::pow(high.*figure / low.*figure, position);
  };
  return {size, at(&Process::logic_area), at(&Process::sram_mm2_per_mebibyte),
          at(&Process::sram_watts_per_mebibyte)};
}

}  // namespace tpusim
