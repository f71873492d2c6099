// docs/trust/energy.md gives the source of each coefficient, and the data behind the fitted ones.
#include "sim/result/area.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/config/memory_standards.h"
#include "sim/result/process.h"

namespace tpusim {
namespace {

// Cell areas in um2 at 45 nm. The arithmetic units are Dally's figures for Horowitz (ISSCC 2014),
// and the register bit is Aladdin's.
constexpr PerDataType<double> kMultiplier{{7700, 870, 1640, 3495, 282, 0, 217, 0, 70}};
/// The adder for bf16 is assumed to be as large as that for fp16.
constexpr EnumArray<SumType, double, 5> kAdder{{4184, 1360, 1360, 137, 67}};
constexpr double kRegisterBit = 7.57;
constexpr double kCellProcess = 45;

// Interface areas in mm2 at 7 nm, from LLMCompass. The controller shrinks with the process, and the
// PHY does not.
struct Interface {
  double phy_per_pin;
  double controller_per_gbps;
};
constexpr Interface kStackedMemory{10.45 / 1024, 5.7 / 410};
constexpr Interface kBoardMemory{1.45 / 32, 0.94 / 25.6};
constexpr Interface kSerialLane{0.48, 0.04 / 2};
constexpr double kLaneGbps = 2;
constexpr double kLogicAreaAt7 = 0.059;

constexpr double kLogicLeakageWattsPerMm2 = 0.010;     // Aladdin
constexpr double kLowLeakageWattsPerMebibyte = 25e-5;  // CACTI 7
constexpr double kMemoryWattsPerGbps = 0.009;          // NeuSim
constexpr double kLinkWattsPerGbps = 0.024;            // NeuSim

// These coefficients are fitted.
constexpr double kWiring = 1.4;
constexpr double kSramCellShare = 0.3;
constexpr double kOtherShare = 0.65;
constexpr double kClockJoulesPerBit = 2.5e-15;
constexpr double kOtherWattsPerMm2PerGhz = 0.16;

/// A PE that skips zeros is assumed to select from this many streamed operands, as 2:4 sparsity
/// needs.
constexpr double kOperandsToPickFrom = 2;

struct Logic {
  double cells = 0;
  double register_bits = 0;
};

/// A PE has multipliers for each native type. A type whose product takes several cycles counts as a
/// fraction of a multiplier. All types share the adders and registers.
Logic processing_element(const MxuSpec& mxu) {
  Logic pe;
  double float_lanes = 0;
  double operand_bits = 0;
  for (size_t i = 0; i < mxu.rate.values.size(); ++i) {
    const auto type = static_cast<DataType>(i);
    const double rate = mxu.rate[type];
    pe.cells += kMultiplier[type] * rate;
    float_lanes = std::max(float_lanes, is_floating(type) ? rate : 0);
    operand_bits =
        std::max(operand_bits, rate > 0 ? real(element_bits(type)) * std::max(1.0, rate) : 0);
  }
  const SumType of_floats = mxu.sum_type(true);
  const SumType of_integers = mxu.sum_type(false);
  const double integer_lanes = std::max(mxu.rate[DataType::Int8], mxu.rate[DataType::Int4]);
  pe.cells += kAdder[of_floats] * float_lanes + kAdder[of_integers] * integer_lanes;
  // The integer products of one cycle are summed before the register, so they share one sum.
  const double sum_bits =
      8 * std::max(float_lanes > 0 ? real(sum_bytes(of_floats)) * std::max(1.0, float_lanes) : 0,
                   integer_lanes > 0 ? real(sum_bytes(of_integers)) : 0);
  // Each further stage holds the sum and the unfinished product.
  const double stage_bits = real(mxu.pipeline - 1) * (sum_bits + 2 * operand_bits);
  const double streamed_bits = operand_bits * (mxu.skips_zeros ? kOperandsToPickFrom : 1);
  const double rows = real(mxu.rows_per_cycle);
  return {pe.cells * rows,
          operand_bits * (mxu.overlap ? 2 : 1) + (streamed_bits + sum_bits + stage_bits) * rows};
}

}  // namespace

Die estimate_die(const ChipConfig& chip, Bytes peak_use) {
  using enum DiePart;
  const ChipSpec& spec = chip.hardware;
  const Process process = process_of(chip);
  const auto costed = [&](Bytes capacity) {
    return capacity == kUnlimitedBytes ? peak_use : capacity;
  };
  Die die{.pes = spec.cores * spec.mxu.count * spec.mxu.rows * spec.mxu.cols,
          .vmem = costed(spec.vmem.capacity)};

  const auto add_logic = [&](DiePart part, double count, const Logic& each) {
    die.mm2[part] = count * (each.cells + each.register_bits * kRegisterBit) * 1e-6 * kWiring *
                    process.logic_area;
    die.static_watts[part] = die.mm2[part] * kLogicLeakageWattsPerMm2 +
                             count * each.register_bits * kClockJoulesPerBit *
                                 process.energy_over(kCellProcess) * spec.clock.real();
  };
  add_logic(Mxu, real(die.pes), processing_element(spec.mxu));
  add_logic(Vector, real(spec.cores * spec.vector.lanes * spec.vector.sublanes * spec.vector.alus),
            {kAdder[SumType::Float32] + kMultiplier[DataType::Float32], 3 * 32});

  const double mebibytes =
      (die.vmem.real() * real(spec.cores) + costed(spec.cmem.capacity).real()) / 0x1p20;
  die.mm2[Sram] = mebibytes * process.sram_mm2_per_mebibyte / kSramCellShare;
  die.static_watts[Sram] =
      mebibytes * (chip.energy.low_leakage_sram ? kLowLeakageWattsPerMebibyte
                                                : process.sram_watts_per_mebibyte);

  const auto add_interface = [&](DiePart part, const Interface& kind, double pins, double gbps,
                                 double watts_per_gbps) {
    die.mm2[part] = kind.phy_per_pin * pins +
                    kind.controller_per_gbps * gbps * process.logic_area / kLogicAreaAt7;
    die.static_watts[part] = watts_per_gbps * gbps;
  };
  add_interface(MemoryInterface, is_stacked(chip.memory_standard) ? kStackedMemory : kBoardMemory,
                real(spec.hbm.pins()), spec.hbm.bandwidth.real() / 1e9, kMemoryWattsPerGbps);
  const double link_gbps = 2 * real(spec.link.dimensions) * spec.link.bandwidth.real() / 1e9 /
                           real(spec.link.replicas_per_chip);
  add_interface(Links, kSerialLane, link_gbps / kLaneGbps, link_gbps, kLinkWattsPerGbps);

  die.mm2[Other] = die.total_mm2() * kOtherShare;
  die.static_watts[Other] = die.mm2[Other] * kOtherWattsPerMm2PerGhz * spec.clock.real() / 1e9;
  return die;
}

}  // namespace tpusim
