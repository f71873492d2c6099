#include "sim/studies/compare/migration.h"

#include <array>
#include <span>

#include "sim/support/result_format.h"

namespace tpusim {
namespace {

/// In format 1, `tflops_per_watt` left out static power, so it is recomputed from `watts`. The
/// earliest files have no `watts`, and lose the figure.
void count_static_power(SavedResult& result) {
  auto& figures = result.figures;
  figures.erase("total.tflops_per_watt");
  const auto watts = figures.find("total.watts");
  const auto flops = figures.find("total.flops_per_second");
  if (watts != figures.end() && flops != figures.end() && real(watts->second) > 0) {
    figures["total.tflops_per_watt"] = real(flops->second) / 1e12 / real(watts->second);
  }
}

/// In format 1, `breakdown` gave each cycle to the first unit that was busy, and `bound` came from
/// `critical_path`, which no longer exists.
void set_causes_apart(SavedResult& result) {
  result.has_former_causes = true;
  std::erase_if(result.figures, [](const auto& figure) {
    return figure.first.starts_with("total.critical_path.");
  });
}

void from_format_1(SavedResult& result) {
  count_static_power(result);
  set_causes_apart(result);
}

/// Entry i migrates a result from format i + 1 to format i + 2.
constexpr std::array<void (*)(SavedResult&), kResultFormat - 1> kMigrations{from_format_1};

}  // namespace

void migrate(SavedResult& result, int64_t format) {
  for (const auto step : std::span(kMigrations).subspan(static_cast<size_t>(format - 1))) {
    step(result);
  }
}

}  // namespace tpusim
