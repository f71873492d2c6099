// The highest clock is linear in the voltage above the threshold:
//
//   clock / nominal clock = (voltage - threshold) / (nominal voltage - threshold)
//
// Where the voltage is too low for the clock, larger gates make up the difference.
#include "sim/config/supply.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"
#include "sim/config/process.h"
#include "sim/config/quantity.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// The most speed that larger gates can add.
constexpr double kMostFromSizing = 2;

/// Voltages and clocks are shares of the nominal ones.
struct Curve {
  explicit Curve(const ChipConfig& chip)
      : process(process_of(chip)),
        nominal_volts(process.scaled(chip.dvfs.nominal_voltage, &Process::voltage) / 1e6),
        nominal_hertz(process.scaled(chip.dvfs.nominal_clock, &Process::speed)),
        threshold(real(chip.dvfs.threshold_percent) / 100),
        highest(real(chip.dvfs.highest_percent) / 100),
        clock(chip.hardware.clock.real() / nominal_hertz),
        voltage(chip.voltage ? chip.voltage->real() / 1e6 / nominal_volts
                             : std::clamp(voltage_for(clock), real(chip.dvfs.lowest_percent) / 100,
                                          highest)) {}

  [[nodiscard]] double voltage_for(double speed) const {
    return threshold + (1 - threshold) * speed;
  }
  [[nodiscard]] double speed_at(double supply) const {
    return (std::min(supply, highest) - threshold) / (1 - threshold);
  }

  Process process;
  double nominal_volts;
  double nominal_hertz;
  double threshold;
  double highest;
  double clock;
  double voltage;
};

}  // namespace

Supply supply_of(const ChipConfig& chip) {
  const Curve curve(chip);
  return {.volts = curve.voltage * curve.nominal_volts,
          .power_scale = curve.voltage * curve.voltage,
          .gate_size = (1 + chip.area.sizing * (curve.clock - 1)) *
                       std::max(1.0, curve.clock / curve.speed_at(curve.voltage))};
}

void check_clock(const ChipConfig& chip, const std::string& place) {
  const Curve curve(chip);
  const double most = kMostFromSizing * curve.speed_at(curve.highest);
  const std::string clock = format_quantity(chip.hardware.clock.count(), kFrequencyUnits);
  require(curve.clock <= most,
          "{}: a clock of {} is far beyond a process of {} nm, which reaches {} MHz at most; lower "
          "the clock, give a finer process, or raise dvfs.nominal_clock",
          place, clock, curve.process.nanometres, std::floor(most * curve.nominal_hertz / 1e6));
  const double least = curve.voltage_for(curve.clock / kMostFromSizing);
  require(curve.voltage >= least,
          "{}: the voltage is too low for a clock of {} at {} nm; give at least {} mV, or auto",
          place, clock, curve.process.nanometres, std::ceil(least * curve.nominal_volts * 1e3));
}

}  // namespace tpusim
