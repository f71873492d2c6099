// The table of a sweep that times one job on several machines.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/studies/sweep/report/sweep_result.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {

bool compares_machines(const SweepResult& sweep) {
  return !sweep.search && std::ranges::count(sweep.keys, "chip") > 0 &&
         std::ranges::all_of(sweep.points, [&](const SweepPoint& point) {
           return !point.error.empty() ||
                  !std::isnan(sweep.figure(point, "schedule.total_seconds"));
         });
}

std::string format_machines(const SweepResult& sweep, size_t workload) {
  constexpr size_t kMostRows = 24;
  constexpr size_t kNameColumns = 32;
  std::vector<const SweepPoint*> points;
  for (const SweepPoint& point : sweep.points) {
    if (point.workload == workload && point.error.empty() && sweep.broken_limits(point).empty()) {
      points.push_back(&point);
    }
  }
  std::ranges::stable_sort(points, {}, [&](const SweepPoint* point) {
    return std::pair(!point->fits, sweep.figure(*point, "schedule.total_seconds"));
  });
  std::vector<TextRow> rows{{"machine", "batch", "epoch", "whole job", "cost", "limited by"}};
  for (const SweepPoint* point : std::span(points).first(std::min(points.size(), kMostRows))) {
    std::string name;
    for (size_t key = 0; key < sweep.keys.size(); ++key) {
      const bool is_shown = sweep.keys[key] != "batch" && !point->values[key].empty();
      name += is_shown ? (name.empty() ? "" : ", ") + point->values[key] : "";
    }
    const auto time = [&](std::string_view metric) {
      return point->fits ? format_duration(sweep.figure(*point, metric)) : "-";
    };
    const double cost = sweep.figure(*point, "schedule.cost");
    rows.push_back({elide(name, kNameColumns),
                    format_count(std::get<int64_t>(sweep.cell(*point, "examples_in_batch"))),
                    time("schedule.epoch_seconds"), time("schedule.total_seconds"),
                    std::isnan(cost) ? "-" : format_real(cost),
                    setting_text(sweep.cell(*point, "limit"))});
  }
  return fmt::format("\n{}\n{}{}", printable(sweep.workloads[workload]),
                     format_text_table(std::move(rows), "<>>>><", "  "),
                     points.size() > kMostRows ? "  results.csv has the slower ones.\n" : "");
}

}  // namespace tpusim
