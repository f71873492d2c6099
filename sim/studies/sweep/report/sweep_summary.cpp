#include "sim/studies/sweep/report/sweep_result.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "sim/studies/sweep/report/sweep_analysis.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

constexpr size_t kMaxFrontRows = 6;
/// The summary shows the fronts of the first costs in kSweepCosts. The page shows all of them.
constexpr size_t kFrontsShown = 2;
constexpr size_t kMaxWorkloads = 8;
constexpr size_t kMaxValueWidth = 24;

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(static_cast<int64_t>(count)), noun,
                     count == 1 ? "" : "s");
}

struct Column {
  std::string_view heading;
  double Score::*figure;
  std::string (*show)(double);
  /// Whether the column describes the hardware. Such a column is left out if the sweep does not
  /// vary it.
  bool of_hardware = false;
};

constexpr auto kColumns = std::to_array<Column>({
    {"time", &Score::seconds, format_duration},
    {"utilization", &Score::utilization, format_percent},
    {"energy", &Score::joules, format_energy},
    {"power", &Score::watts, [](double watts) { return format_real(watts) + " W"; }},
    {"area", &Score::area, [](double mm2) { return format_real(mm2) + " mm2"; }, true},
    {"PEs", &Score::pes, [](double pes) { return format_count(std::llround(pes)); }, true},
    {"VMEM", &Score::vmem_bytes,
     [](double bytes) { return format_size(Bytes{std::llround(bytes)}); }, true},
});

/// The table for one workload, or for the means across all workloads.
struct Section {
  const SweepResult& sweep;
  std::vector<Column> columns;
  std::vector<TextRow> rows;

  void add(const std::string& label, const Score& score) {
    TextRow& row = rows.emplace_back(TextRow{label});
    for (const std::string& value : sweep.points[score.design].values) {
      row.push_back(value.empty() ? "-" : elide(value, kMaxValueWidth));
    }
    for (const Column& column : columns) {
      row.push_back(column.show(score.*column.figure));
    }
    row.emplace_back(score.fits ? "" : "*");
  }
};

/// Adds the rows of a Pareto front. A long front is sampled evenly, including both ends.
void add_front_rows(const std::vector<Score>& scores, const Objective& cost, Section& section) {
  const std::vector<Score> front = pareto_front(scores, cost);
  const size_t shown = std::min(front.size(), kMaxFrontRows);
  for (size_t i = 0; i < shown; ++i) {
    std::string label;
    if (i == 0) {
      label = fmt::format("front: time, {}", cost.name);
    } else if (i == 1 && shown < front.size()) {
      label = fmt::format("  ({} of {})", shown, format_count(std::ssize(front)));
    }
    section.add(label, front[i == 0 ? 0 : i * (front.size() - 1) / (shown - 1)]);
  }
}

std::string format_section(const SweepResult& sweep, std::string_view title,
                           const std::vector<Score>& all) {
  const std::vector<Score> scores = within_limits(all);
  std::string heading = fmt::format("\n{}\n", printable(title));
  if (!sweep.limits.empty()) {
    heading += fmt::format("  within the limits: {} of {}\n", format_count(std::ssize(scores)),
                           counted(all.size(), "design"));
  }
  if (scores.empty()) {
    return heading + "  no design to compare\n";
  }
  Section section{sweep, {}, {{""}}};
  TextRow& header = section.rows.front();
  header.insert(header.end(), sweep.keys.begin(), sweep.keys.end());
  for (const Column& column : kColumns) {
    if (!column.of_hardware || varies(all, column.figure)) {
      section.columns.push_back(column);
      header.emplace_back(column.heading);
    }
  }
  header.emplace_back();
  const std::string alignment = "<" + std::string(header.size() - 1, '>');
  for (const Winner& winner : find_winners(scores)) {
    section.add(winner.best_that_fits ? "  that fits" : fmt::format("best {}", winner.goal),
                winner.score);
  }
  for (const Objective& cost : std::span(kSweepCosts).first(kFrontsShown)) {
    if (varies(scores, cost.figure)) {
      add_front_rows(scores, cost, section);
    }
  }
  return heading + format_text_table(std::move(section.rows), alignment, "  ");
}

std::string format_limits(const SweepResult& sweep) {
  std::vector<size_t> breaches(sweep.limits.size());
  for (const SweepPoint& point : sweep.points) {
    if (point.error.empty()) {
      for (const size_t limit : sweep.broken_limits(point)) {
        ++breaches[limit];
      }
    }
  }
  std::string text;
  for (size_t i = 0; i < sweep.limits.size(); ++i) {
    text += fmt::format("Limit: {}, broken at {}\n", printable(sweep.limits[i].text),
                        counted(breaches[i], "point"));
  }
  return text;
}

std::string format_errors(const SweepResult& sweep) {
  const auto failed = [](const SweepPoint& point) { return !point.error.empty(); };
  const auto first = std::ranges::find_if(sweep.points, failed);
  if (first == sweep.points.end()) {
    return "";
  }
  std::string where = sweep.workloads[first->workload];
  for (size_t i = 0; i < sweep.keys.size(); ++i) {
    if (!first->values[i].empty()) {
      where += fmt::format(", {}={}", sweep.keys[i], first->values[i]);
    }
  }
  const auto count = static_cast<size_t>(std::ranges::count_if(sweep.points, failed));
  return fmt::format("\n{} with an error. The first is {}:\n  {}\n", counted(count, "point"),
                     printable(where), printable(first->error));
}

/// Whether the axis has several steps, and every point has the outcome of that axis's first step.
bool changes_nothing(const SweepResult& sweep, size_t axis) {
  size_t stride = 1;
  for (size_t later = axis + 1; later < sweep.axes.size(); ++later) {
    stride *= sweep.axes[later].steps;
  }
  const size_t steps = sweep.axes[axis].steps;
  for (size_t index = 0; index < sweep.points.size(); ++index) {
    const SweepPoint& point = sweep.points[index];
    const SweepPoint& first = sweep.points[index - index / stride % steps * stride];
    if (point.figures != first.figures || point.fits != first.fits || !point.error.empty()) {
      return false;
    }
  }
  return steps > 1;
}

std::string format_notes(const SweepResult& sweep) {
  std::string notes = fmt::format(
      "\nTime and energy, dynamic and static, are for one {}. Utilization is useful MACs over\n"
      "the most that the arrays could do. No design beats one on a front in both of its figures.\n",
      compares_per_example(sweep) ? "example" : "step");
  const auto too_large = static_cast<size_t>(std::ranges::count_if(
      sweep.points, [](const SweepPoint& point) { return point.error.empty() && !point.fits; }));
  if (too_large > 0) {
    notes += fmt::format("* does not fit in memory: {} in all, left off the fronts.\n",
                         counted(too_large, "point"));
  }
  for (size_t axis = 0; axis < sweep.axes.size(); ++axis) {
    if (changes_nothing(sweep, axis)) {
      for (const size_t key : sweep.axes[axis].keys) {
        notes += fmt::format("{} has no effect on any point.\n", sweep.keys[key]);
      }
    }
  }
  return notes;
}

}  // namespace

std::string format_sweep_summary(const SweepResult& sweep) {
  std::string text = sweep.description.empty() ? "" : printable(sweep.description) + "\n";
  text +=
      fmt::format("{}: {} x {}\n", counted(sweep.points.size(), "point"),
                  counted(sweep.workloads.size(), "workload"), counted(sweep.designs(), "design"));
  if (sweep.compiles_with_best) {
    text += "Compiler: best, since the arrays or the on-chip memories vary\n";
  }
  text += format_limits(sweep);

  const std::vector<std::vector<Score>> scores = score_workloads(sweep);
  for (size_t i = 0; i < std::min(scores.size(), kMaxWorkloads); ++i) {
    text += format_section(sweep, sweep.workloads[i], scores[i]);
  }
  if (scores.size() > kMaxWorkloads) {
    text += fmt::format("\nSee results.csv for {}.\n",
                        counted(scores.size() - kMaxWorkloads, "more workload"));
  }
  if (scores.size() > 1) {
    const std::vector<Score> means = score_across(scores);
    text += format_section(sweep,
                           fmt::format("Across workloads: geometric means, at the {} where all ran",
                                       counted(means.size(), "design")),
                           means);
  }
  return text + format_notes(sweep) + format_errors(sweep);
}

}  // namespace tpusim
