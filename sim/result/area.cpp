#include "sim/result/area.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "models/base/integer.h"
#include "sim/config/chip_keys.h"
#include "sim/config/memory_standards.h"
#include "sim/result/logic.h"

namespace tpusim {
namespace {

/// The bandwidth, in GB/s each way, of the link that `area.link` describes.
constexpr double kUnitLink = 25;
/// A custom memory with fewer pins in a module is taken to be on a board.
constexpr int64_t kLeastPinsOfStack = 512;

double in_mm2(SquareNanometres area) { return area.real() * 1e-12; }
double in_watts(Nanowatts power) { return power.real() * 1e-9; }

class Floorplan {
 public:
  Floorplan(const ChipConfig& chip, const OpenSizes& sizes)
      : chip_(chip), spec_(chip.hardware), process_(process_of(chip)), logic_(chip) {
    using enum DiePart;
    const auto costed = [&](Bytes capacity) {
      return capacity == kUnlimitedBytes ? sizes.on_chip_bytes : capacity;
    };
    const MxuSpec& mxu = spec_.mxu;
    die_ = {.pes = spec_.cores * mxu.count * mxu.rows * mxu.cols,
            .vmem = costed(spec_.vmem.capacity),
            .sparsity = mxu.skips_zeros ? mxu.sparsity.value_or(sizes.sparsity) : Sparsity(),
            .supply = supply_of(chip),
            .energy_scale = process_.over(
                nanometres(chip.energy.process).value_or(process_.nanometres), &Process::energy),
            .reticle_mm2 = in_mm2(chip.area.reticle)};

    const double cores = real(spec_.cores);
    add_logic(Mxu, logic_.array(die_.sparsity) * (cores * real(mxu.count)));
    add_control(Mxu, placed(logic_.mm2(chip.area.array_control)) * cores * real(mxu.count));
    add_logic(Vector, logic_.vector_unit() * cores);
    add_sram(die_.vmem.real() * cores, logic_.vmem_ports() * cores);
    die_.core_side_mm = std::sqrt(die_.total_mm2() / cores);
    add_sram(costed(spec_.cmem.capacity).real(), logic_.cmem_ports());
    add_logic(Noc, logic_.network());
    add_control(Other, die_.total_mm2() * chip.area.overhead + in_mm2(chip.area.uncore) +
                           placed(logic_.mm2(chip.area.core_control)) * cores);
    add_memory_interface();
    add_links();
  }

  [[nodiscard]] const Die& die() const { return die_; }

 private:
  [[nodiscard]] double placed(double cells_mm2) const {
    return cells_mm2 * chip_.area.wiring * die_.supply.gate_size;
  }
  [[nodiscard]] double gigahertz() const { return spec_.clock.real() / 1e9; }

  /// Logic leaks, and its registers are clocked whether or not it works.
  void add_logic(DiePart part, const Logic& logic) {
    const StaticCosts& power = chip_.static_power;
    const double mm2 =
        placed(logic.cells_mm2 + logic.register_bits * logic_.mm2(chip_.area.register_bit) +
               logic.switch_bits * logic_.mm2(chip_.area.switch_bit));
    die_.mm2[part] += mm2;
    die_.static_watts[part] += mm2 * in_watts(power.logic) * die_.supply.power_scale +
                               logic.register_bits * gigahertz() * 1e-9 *
                                   process_.scaled(power.clock, &Process::energy) *
                                   die_.supply.logic_energy();
  }

  void add_control(DiePart part, double mm2) {
    die_.mm2[part] += mm2;
    die_.static_watts[part] +=
        mm2 * in_watts(chip_.static_power.other) * gigahertz() * die_.supply.power_scale;
  }

  void add_sram(double bytes, const Logic& ports) {
    const StaticCosts& power = chip_.static_power;
    const double mebibytes = bytes / 0x1p20;
    die_.mm2[DiePart::Sram] += mebibytes * 1e-12 * chip_.area.sram_periphery *
                               process_.scaled(chip_.area.sram_cells, &Process::sram_area);
    die_.static_watts[DiePart::Sram] +=
        mebibytes * die_.supply.power_scale *
        (chip_.energy.low_leakage_sram
             ? in_watts(power.low_leakage_sram)
             : process_.scaled(power.sram, &Process::sram_leakage) * 1e-9);
    add_logic(DiePart::Sram, ports);
  }

  /// A PHY does not shrink with the process, and has a supply of its own. It grows with any rate
  /// above its standard's.
  void add_memory_interface() {
    const AreaCosts& area = chip_.area;
    const bool stacked = chip_.memory_standard == MemoryStandard::Custom
                             ? spec_.hbm.pins() >= kLeastPinsOfStack * spec_.hbm.stacks
                             : is_stacked(chip_.memory_standard);
    const double gigabytes = spec_.hbm.bandwidth.real() / 1e9;
    die_.mm2[DiePart::MemoryInterface] =
        in_mm2(stacked ? area.stacked_pin : area.board_pin) * real(spec_.hbm.pins()) *
            pin_overdrive(chip_) +
        logic_.mm2(stacked ? area.stacked_controller : area.board_controller) * gigabytes;
    die_.static_watts[DiePart::MemoryInterface] =
        in_watts(chip_.static_power.memory_interface) * gigabytes +
        in_watts(chip_.static_power.logic) * die_.mm2[DiePart::MemoryInterface];
  }

  void add_links() {
    const double links = 2 * real(spec_.link.dimensions) / real(spec_.link.replicas_per_chip);
    const double gigabytes = spec_.link.bandwidth.real() / 1e9;
    const double units = gigabytes / kUnitLink;
    die_.mm2[DiePart::Links] = links * std::max(in_mm2(chip_.area.link) * std::sqrt(units),
                                                in_mm2(chip_.area.fastest_link) * units);
    die_.static_watts[DiePart::Links] = links * gigabytes * in_watts(chip_.static_power.links);
  }

  const ChipConfig& chip_;
  const ChipSpec& spec_;
  Process process_;
  LogicCounter logic_;
  Die die_;
};

}  // namespace

Die estimate_die(const ChipConfig& chip, const OpenSizes& sizes) {
  return Floorplan(chip, sizes).die();
}

std::vector<std::string> unused_cost_warnings(const ChipConfig& chip) {
  std::vector<std::string> warnings;
  for (const GivenKey& given : chip.changes) {
    const ChipKey& key = find_chip_key(given.key, given.place);
    if (key.section() != "area" && key.section() != "static_power") {
      continue;
    }
    const auto estimate_with = [&](const ChipConfig& source) {
      ChipConfig tried = chip;
      key.set(tried, setting_text(key.value(source)), given.place);
      const Die die = estimate_die(tried, {Bytes(1)});
      return std::tuple(key.value(tried), die.reticles(), die.total_static_watts());
    };
    const auto [value, reticles, watts] = estimate_with(chip);
    const auto [usual_value, usual_reticles, usual_watts] = estimate_with(ChipConfig());
    if (value != usual_value && reticles == usual_reticles && watts == usual_watts) {
      warnings.push_back(fmt::format("{}: {} has no effect, since this chip has no such part",
                                     given.place, given.key));
    }
  }
  return warnings;
}

std::optional<std::string> reticle_warning(const Die& die) {
  if (die.reticles() <= 1) {
    return std::nullopt;
  }
  return fmt::format(
      "the device takes about {:.0f} mm2, which is beyond the reticle of {:.0f} mm2, so it cannot "
      "be one die; the links between chiplets are not modelled",
      die.total_mm2(), die.reticle_mm2);
}

}  // namespace tpusim
