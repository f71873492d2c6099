#include "sim/support/terminal/figures.h"

#include <fmt/core.h>

#include <cmath>
#include <initializer_list>

namespace tpusim {
namespace {

struct Scale {
  double size;
  std::string_view name;
};

/// At three significant digits, a value of at least this fraction of a power of ten rounds up to
/// that power.
constexpr double kRoundsUp = 0.9995;

/// Formats the value in the largest scale that it reaches. The scales are in ascending order.
std::string format_scaled(double value, std::initializer_list<Scale> scales) {
  Scale chosen = *scales.begin();
  for (const Scale& scale : scales) {
    if (value >= scale.size * kRoundsUp) {
      chosen = scale;
    }
  }
  return fmt::format("{} {}", format_real(value / chosen.size), chosen.name);
}

std::string group_digits(std::string number) {
  const size_t first_digit = number.starts_with('-') ? 1 : 0;
  for (size_t end = number.size(); end > first_digit + 3; end -= 3) {
    number.insert(end - 3, 1, ',');
  }
  return number;
}

}  // namespace

std::string format_count(int64_t count) { return group_digits(std::to_string(count)); }

std::string format_real(double value) {
  if (!std::isnormal(value)) {
    return fmt::format("{}", value);
  }
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::abs(value) / kRoundsUp)));
  return decimals > 0 ? fmt::format("{:.{}f}", value, decimals)
                      : group_digits(fmt::format("{:.0f}", value));
}

std::string format_si(double value, std::string_view unit) {
  return format_scaled(
             value,
             {{1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}, {1e12, "T"}, {1e15, "P"}, {1e18, "E"}})
      .append(unit);
}

std::string format_size(Bytes bytes) {
  if (bytes == kUnlimitedBytes) {
    return "unlimited";
  }
  if (bytes < Bytes(1024)) {
    return format_count(bytes.count()) + " B";
  }
  return format_scaled(
      bytes.real(),
      {{0x1p10, "KiB"}, {0x1p20, "MiB"}, {0x1p30, "GiB"}, {0x1p40, "TiB"}, {0x1p50, "PiB"}});
}

std::string format_energy(double joules) {
  return format_scaled(joules, {{1e-9, "nJ"}, {1e-6, "uJ"}, {1e-3, "mJ"}, {1, "J"}, {1e3, "kJ"}});
}

std::string format_duration(double seconds) {
  return format_scaled(seconds, {{1e-9, "ns"},
                                 {1e-6, "us"},
                                 {1e-3, "ms"},
                                 {1, "s"},
                                 {60, "min"},
                                 {3600, "h"},
                                 {86400, "days"}});
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_percent(double fraction) {
  return fraction > 0 && fraction < 0.0005 ? "<0.1%" : fmt::format("{:.1f}%", 100 * fraction);
}

std::string format_bar(double fraction) {
  constexpr int kWidth = 20;
  std::string bar(static_cast<size_t>(std::lround(fraction * kWidth)), '#');
  bar.resize(kWidth, '.');
  return bar;
}

}  // namespace tpusim
