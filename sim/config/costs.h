// The coefficients of a chip's area, static power and energy. cost_keys.cpp defines each one, and
// gives its source.
#pragma once

#include <string>

#include "models/base/units.h"

namespace tpusim {

using Femtojoules = Quantity<struct FemtojouleUnit>;
using SquareNanometres = Quantity<struct SquareNanometreUnit>;
using Nanowatts = Quantity<struct NanowattUnit>;
using Microvolts = Quantity<struct MicrovoltUnit>;

/// A figure with the process for which it was stated, as in "282 um2 at 45 nm".
template <typename Value>
struct AtProcess {
  Value value;
  /// 0 for the chip's own process, whatever that is.
  double nanometres = 0;
};

constexpr SquareNanometres square_microns(double area) {
  return SquareNanometres(static_cast<int64_t>(area * 1e3) * 1000);
}

/// How the supply voltage follows the clock.
struct Dvfs {
  AtProcess<Microvolts> nominal_voltage{Microvolts(700'000), 7};
  AtProcess<Hertz> nominal_clock{Hertz(1'850'000'000), 7};
  int64_t threshold_percent = 47;
  int64_t lowest_percent = 64;
  int64_t highest_percent = 130;
};

struct AreaCosts {
  using Scaled = AtProcess<SquareNanometres>;

  Scaled float32_multiply{square_microns(7700), 45};
  Scaled bfloat16_multiply{square_microns(870), 45};
  Scaled float16_multiply{square_microns(1640), 45};
  Scaled int8_multiply{square_microns(282), 45};
  Scaled fp8_multiply{square_microns(217), 45};
  Scaled int4_multiply{square_microns(70), 45};
  Scaled float32_add{square_microns(4184), 45};
  Scaled float16_add{square_microns(1360), 45};
  Scaled int32_add{square_microns(137), 45};
  Scaled int16_add{square_microns(67), 45};
  Scaled register_bit{square_microns(7.57), 45};
  Scaled switch_bit{square_microns(2), 45};
  Scaled array_control{square_microns(20'000), 45};
  Scaled core_control{square_microns(500'000), 45};
  double wiring = 1.4;
  double sizing = 0.2;
  Scaled sram_cells{square_microns(2'900'000), 45};
  double sram_periphery = 3;
  Scaled bank_bit{square_microns(30), 45};
  SquareNanometres stacked_pin = square_microns(10'205);
  Scaled stacked_controller{square_microns(13'900), 7};
  SquareNanometres board_pin = square_microns(45'300);
  Scaled board_controller{square_microns(36'700), 7};
  SquareNanometres link = square_microns(1'890'000);
  SquareNanometres fastest_link = square_microns(965'000);
  double overhead = 0.25;
  SquareNanometres uncore;
  SquareNanometres reticle = square_microns(858'000'000);
};

struct StaticCosts {
  Nanowatts logic{10'000'000};
  AtProcess<Nanowatts> clock{Nanowatts(2'500), 45};
  AtProcess<Nanowatts> sram{Nanowatts(170'000'000), 7};
  Nanowatts low_leakage_sram{250'000};
  Nanowatts memory_interface{9'000'000};
  Nanowatts links{24'000'000};
  Nanowatts other{50'000'000};
};

/// The energy of one arithmetic operation, or of moving 64 bits.
struct EnergyCosts {
  std::string process = "7 nm";
  std::string source = "Jouppi et al., ISCA 2021, table 2";
  Femtojoules int8_add{7};
  Femtojoules int8_multiply{70};
  Femtojoules int4_multiply{18};
  Femtojoules fp8_multiply{18};
  Femtojoules bfloat16_multiply{210};
  Femtojoules float16_multiply{340};
  Femtojoules float32_add{380};
  Femtojoules float32_multiply{1'310};
  Femtojoules accumulator{8'500};
  Femtojoules vmem{14'000};
  Femtojoules switch_level{100};
  Femtojoules wire{2'500};
  Femtojoules hbm{350'000};
  bool low_leakage_sram = false;
  double low_leakage_factor = 1.5;
};

}  // namespace tpusim
