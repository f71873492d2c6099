// Numbers with units, read and printed exactly.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tpusim {

struct UnitSymbol {
  std::string_view symbol;
  /// The unit's size, counted in the dimension's smallest unit.
  int64_t size = 1;
};

/// The units of one dimension, smallest first.
using Units = std::span<const UnitSymbol>;

inline constexpr int64_t kKilo = 1000;
inline constexpr int64_t kMega = kKilo * kKilo;
inline constexpr int64_t kGiga = kMega * kKilo;
inline constexpr int64_t kTera = kGiga * kKilo;
inline constexpr int64_t kKibi = 1024;
inline constexpr int64_t kMebi = kKibi * kKibi;
inline constexpr int64_t kGibi = kMebi * kKibi;
inline constexpr int64_t kTebi = kGibi * kKibi;

// clang-format off
inline constexpr auto kFrequencyUnits = std::to_array<UnitSymbol>({
    {"Hz", 1}, {"kHz", kKilo}, {"MHz", kMega}, {"GHz", kGiga}});
inline constexpr auto kTimeUnits = std::to_array<UnitSymbol>({
    {"ps", 1}, {"ns", kKilo}, {"us", kMega}, {"ms", kGiga}, {"s", kTera}});
inline constexpr auto kSizeUnits = std::to_array<UnitSymbol>({
    {"B", 1}, {"KB", kKilo}, {"KiB", kKibi}, {"MB", kMega}, {"MiB", kMebi},
    {"GB", kGiga}, {"GiB", kGibi}, {"TB", kTera}, {"TiB", kTebi}});
inline constexpr auto kBandwidthUnits = std::to_array<UnitSymbol>({
    {"B/s", 1}, {"KB/s", kKilo}, {"KiB/s", kKibi}, {"MB/s", kMega}, {"MiB/s", kMebi},
    {"GB/s", kGiga}, {"GiB/s", kGibi}, {"TB/s", kTera}, {"TiB/s", kTebi}});
inline constexpr auto kPortWidthUnits = std::to_array<UnitSymbol>({
    {"B/cycle", 1}, {"KiB/cycle", kKibi}, {"MiB/cycle", kMebi}});
inline constexpr auto kEnergyUnits = std::to_array<UnitSymbol>({
    {"fJ", 1}, {"pJ", kKilo}, {"nJ", kMega}});
inline constexpr auto kAreaUnits = std::to_array<UnitSymbol>({
    {"nm2", 1}, {"um2", kMega}, {"mm2", kTera}});
inline constexpr auto kPowerUnits = std::to_array<UnitSymbol>({
    {"nW", 1}, {"uW", kKilo}, {"mW", kMega}, {"W", kGiga}});
inline constexpr auto kVoltageUnits = std::to_array<UnitSymbol>({
    {"uV", 1}, {"mV", kKilo}, {"V", kMega}});
// clang-format on

/// A range that includes both of its ends.
struct Range {
  int64_t min = 0;
  int64_t max = 0;
};

/// Reads "940 MHz", "1.5GiB" or "2e3 ns" as a count of the smallest unit. A fraction of that unit
/// is rounded if the count is at least 1000, and refused otherwise. Throws InputError at `place`.
int64_t parse_quantity(std::string_view text, Units units, Range range, const std::string& place);

/// The shortest text that parse_quantity reads as exactly `count`.
std::string format_quantity(int64_t count, Units units);

/// The units' symbols as a list for messages, such as "Hz, kHz, MHz, GHz".
std::string unit_symbols(Units units);

}  // namespace tpusim
