// The figures are those of Ramulator 2's presets for 8 Gb dies, and of DRAMSys's for LPDDR4.
// docs/internals/memory.md has the sources of the energies, and says which timings are assumed.
#include "sim/config/memory_standards.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "sim/config/chip_keys.h"
#include "sim/config/quantity.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

struct Geometry {
  double gigabits_per_pin;
  int64_t channels, pseudo_channels, bus_bytes, burst_length, groups, banks, row_bytes;
  double picojoules_per_bit;
};

/// DRAM timings in ns, except tCCD, which is in clocks. Without per-bank refresh, `rfc_pb` is 0.
struct Timings {
  double cl, cwl, rcd_read, rcd_write, rp, ras;
  int64_t ccd_s, ccd_l;
  double rrd_s, rrd_l, faw, wr, wtr_s, wtr_l, rtp, rfc, refi, rfc_pb;
};

struct Standard {
  Geometry geometry;
  Timings timings;
};

// clang-format off
constexpr auto kStandards = std::to_array<Standard>({
    {{2.133, 1, 1, 8, 8, 1, 8, 8192, 20.3125},   // DDR3-2133M
     {12.2, 9.4, 12.2, 12.2, 12.2, 33.8, 4, 4, 5.6, 5.6, 25.3, 15, 7.5, 7.5, 7.5, 350, 7800, 0}},
    {{3.2, 1, 1, 8, 8, 4, 4, 8192, 20.3125},     // DDR4-3200AA
     {13.75, 10, 13.75, 13.75, 13.75, 32.5, 4, 8, 2.5, 5, 21.25, 15, 2.5, 7.5, 7.5, 360, 7800, 0}},
    {{3.2, 1, 1, 2, 16, 1, 8, 2048, 8},          // LPDDR4-3200
     {17.5, 8.75, 18.1, 18.1, 18.1, 42.5, 8, 8, 10, 10, 40, 18.1, 10, 10, 7.5, 280, 3904, 140}},
    {{6.4, 1, 1, 2, 16, 4, 4, 2048, 4},          // LPDDR5-6400
     {21.25, 11.25, 18.75, 18.75, 18.75, 42.5, 8, 16, 5, 5, 20, 35, 6.25, 12.5, 10, 210, 3906, 120}},
    {{14, 1, 1, 2, 16, 4, 4, 2048, 7.5},         // GDDR6
     {13.7, 4, 15.4, 9.1, 15.4, 30.2, 8, 16, 4.1, 4.1, 16.5, 15.4, 5, 6.3, 2.3, 120, 1900, 0}},
    {{2, 8, 2, 8, 4, 4, 4, 1024, 5.46875},       // HBM2
     {14, 5, 14, 12, 14, 34, 2, 4, 4, 4, 15, 16, 6, 8, 5, 350, 3900, 160}},
    {{3.2, 8, 2, 8, 4, 4, 4, 1024, 4.3},         // HBM2e
     {14.2, 5, 14.2, 11.7, 14.2, 33.3, 2, 4, 4, 4, 15, 15.8, 6.7, 8.3, 5, 350, 3900, 160}},
    {{6.4, 16, 2, 4, 8, 4, 4, 1024, 4.3},        // HBM3
     {12.5, 6.25, 19.4, 9.4, 16.25, 28.1, 4, 8, 2.5, 3.1, 15, 20.6, 4.4, 6.25, 5.6, 350, 3900, 200}},
    {{9.6, 16, 2, 4, 8, 4, 4, 1024, 4.3},        // HBM3E
     {12.5, 6.25, 19.4, 9.4, 16.25, 28.1, 4, 8, 2.5, 3.1, 15, 20.6, 4.4, 6.25, 5.6, 350, 3900, 200}},
    {{8, 32, 2, 4, 8, 2, 8, 1024, 4.3},          // HBM4
     {10, 5, 19.5, 9.5, 16.5, 28.5, 4, 8, 2.5, 3.1, 15, 21, 4.4, 6.25, 5.6, 350, 3900, 200}},
});
// clang-format on

/// The figures of the chip's memory standard, or null for a custom memory.
const Standard* standard_of(const ChipConfig& chip) {
  const auto index = static_cast<size_t>(chip.memory_standard);
  return index == 0 ? nullptr : &kStandards[index - 1];
}

BytesPerSecond bandwidth_at(const Standard& standard, const HbmSpec& hbm) {
  return BytesPerSecond(std::llround(standard.geometry.gigabits_per_pin * kGiga) * hbm.buses() *
                        hbm.bus_width.count());
}

/// Whether `hbm.bandwidth` needs more than twice the standard's usual pin rate. The faster grades
/// of a standard come close to twice that rate, as on TPU v5p.
bool overdrives_pins(const ChipConfig& chip) { return pin_overdrive(chip) > 2; }

}  // namespace

double pin_overdrive(const ChipConfig& chip) {
  const Standard* standard = standard_of(chip);
  const HbmSpec& hbm = chip.hardware.hbm;
  return standard == nullptr
             ? 1
             : std::max(1.0, hbm.bandwidth.real() / bandwidth_at(*standard, hbm).real());
}

void apply_memory_standard(ChipConfig& chip, MemoryStandard earlier) {
  const Standard* standard = standard_of(chip);
  if (standard == nullptr) {
    return;
  }
  const auto& [geometry, t] = *standard;
  const auto ns = [](double time) { return Picoseconds(std::llround(time * kKilo)); };
  HbmSpec& hbm = chip.hardware.hbm;
  const bool stacked = is_stacked(chip.memory_standard);
  const bool keeps_count = std::exchange(chip.has_own_pins, true) && is_stacked(earlier) == stacked;
  hbm.stacks = keeps_count ? hbm.stacks : 1;
  hbm.channels = keeps_count && !stacked ? hbm.channels : geometry.channels;
  hbm.pseudo_channels = geometry.pseudo_channels;
  hbm.bus_width = Bytes(geometry.bus_bytes);
  hbm.burst_length = geometry.burst_length;
  hbm.bank_groups = geometry.groups;
  hbm.banks_per_group = geometry.banks;
  hbm.row_size = Bytes(geometry.row_bytes);
  hbm.refresh = t.rfc_pb > 0 ? RefreshMode::PerBank : RefreshMode::AllBank;
  hbm.timing = {ns(t.cl),  ns(t.cwl),  ns(t.rcd_read), ns(t.rcd_write), ns(t.rp),
                ns(t.ras), t.ccd_s,    t.ccd_l,        ns(t.rrd_s),     ns(t.rrd_l),
                ns(t.faw), ns(t.wr),   ns(t.wtr_s),    ns(t.wtr_l),     ns(t.rtp),
                ns(t.rfc), ns(t.refi), ns(t.rfc_pb)};
  chip.energy.hbm = Femtojoules(std::llround(geometry.picojoules_per_bit * 64 * kKilo));
  hbm.bandwidth = bandwidth_at(*standard, hbm);
}

void add_pins_for_bandwidth(ChipConfig& chip) {
  const bool stacked = is_stacked(chip.memory_standard);
  int64_t& count = stacked ? chip.hardware.hbm.stacks : chip.hardware.hbm.channels;
  const int64_t most = find_chip_key(stacked ? "hbm.stacks" : "hbm.channels", "").domain.range.max;
  while (overdrives_pins(chip) && count < most) {
    ++count;
  }
}

std::string_view memory_name(const ChipConfig& chip) {
  return is_stacked(chip.memory_standard) &&
                 !(chip.memory_standard == MemoryStandard::Custom && chip.hardware.ideal_memory())
             ? "HBM"
             : "DRAM";
}

bool is_stacked(MemoryStandard standard) {
  return standard == MemoryStandard::Custom || standard >= MemoryStandard::Hbm2;
}

std::optional<std::string> pin_rate_warning(const ChipConfig& chip) {
  const Standard* standard = standard_of(chip);
  const HbmSpec& hbm = chip.hardware.hbm;
  if (chip.hardware.ideal_memory() || !overdrives_pins(chip)) {
    return std::nullopt;
  }
  return fmt::format(
      "hbm.bandwidth asks for more than twice {}'s pin rate of {} Gb/s, at which these pins give "
      "{}; raise {}, or name a faster hbm.standard",
      kMemoryStandardNames[chip.memory_standard], standard->geometry.gigabits_per_pin,
      format_quantity(bandwidth_at(*standard, hbm).count(), kBandwidthUnits),
      is_stacked(chip.memory_standard) ? "hbm.stacks" : "hbm.channels");
}

void check_refresh_mode(const ChipConfig& chip, const std::string& place) {
  const Standard* standard = standard_of(chip);
  require(standard == nullptr || standard->timings.rfc_pb > 0 ||
              !chip.hardware.hbm.refreshes_per_bank(),
          "{}: {} has no per-bank refresh; set hbm.refresh to all-bank", place,
          kMemoryStandardNames[chip.memory_standard]);
}

}  // namespace tpusim
