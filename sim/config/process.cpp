#include "sim/config/process.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "sim/support/text.h"

namespace tpusim {
namespace {

// docs/trust/energy.md gives the source of each column.
// clang-format off
constexpr auto kProcesses = std::to_array<Process>({
    // nm  logic   SRAM   leakage energy volts speed
    {2,   0.0223, 0.147, 0.088, 0.515, 0.7, 2.8},
    {3,   0.0256, 0.176, 0.109, 0.64,  0.7, 2.5},
    {5,   0.0333, 0.176, 0.139, 0.82,  0.7, 2.13},
    {7,   0.059,  0.23,  0.17,  1,     0.7, 1.85},
    {16,  0.19,   0.62,  0.40,  1.537, 0.8, 1.17},
    {28,  0.37,   1.07,  0.44,  2.056, 0.9, 0.86},
    {45,  1,      2.90,  1.1,   2.632, 1.0, 0.66},
    {65,  2.09,   4.4,   1.1,   3.186, 1.1, 0.54},
    {130, 8.35,   20.4,  1.1,   4.57,  1.2, 0.37},
});
// clang-format on
static_assert(kProcesses.front().nanometres == kFinestProcess &&
              kProcesses.back().nanometres == kCoarsestProcess);

constexpr double kUsualProcess = 7;

/// A figure between two rows of the table is a power of the feature size.
double figure_at(double size, double Process::*figure) {
  const auto* high = std::ranges::lower_bound(kProcesses, size, {}, &Process::nanometres);
  if (high->nanometres == size) {
    return high->*figure;
  }
  const Process& low = *std::prev(high);
  const double position =
      std::log(size / low.nanometres) / std::log(high->nanometres / low.nanometres);
  return low.*figure * std::pow(high->*figure / low.*figure, position);
}

}  // namespace

double Process::over(double other_nanometres, double Process::*figure) const {
  return this->*figure / figure_at(other_nanometres, figure);
}

std::optional<double> nanometres(std::string_view process) {
  const std::string_view text = trim(process);
  double size = 0;
  const char* end = std::from_chars(text.begin(), text.end(), size).ptr;
  const std::string_view unit = trim({end, text.end()});
  const bool valid = (unit.empty() || equal_ignoring_case(unit, "nm")) && size >= kFinestProcess &&
                     size <= kCoarsestProcess;
  return valid ? std::optional(size) : std::nullopt;
}

Process process_of(const ChipConfig& chip) {
  Process process{.nanometres =
                      nanometres(chip.process)
                          .value_or(nanometres(chip.energy.process).value_or(kUsualProcess))};
  for (const auto figure : {&Process::logic_area, &Process::sram_area, &Process::sram_leakage,
                            &Process::energy, &Process::voltage, &Process::speed}) {
    process.*figure = figure_at(process.nanometres, figure);
  }
  return process;
}

}  // namespace tpusim
