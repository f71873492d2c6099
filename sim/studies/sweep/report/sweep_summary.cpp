#include "sim/studies/sweep/report/sweep_result.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

#include "sim/studies/sweep/report/design_names.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

constexpr size_t kMaxFrontRows = 6;
/// The summary shows the fronts of the first costs in kSweepCosts. The page shows all of them.
constexpr size_t kFrontsShown = 2;
constexpr size_t kMaxWorkloads = 8;
constexpr size_t kMaxLabelWidth = 36;
constexpr std::string_view kMachineNotes =
    "\nThe batch is that of one replica. The cost is at the option price, or else at\nthe chip's "
    "dated price, which 'tpusim show --all' gives.\nWithout host-time or input-rate, the times are "
    "floors.\n";

std::string counted(size_t count, std::string_view noun) {
  return tpusim::counted(static_cast<int64_t>(count), noun);
}

const TextRow& figure_headings() {
  static const TextRow kHeadings{"", "time", "utilization", "energy", "power", "area", ""};
  return kHeadings;
}

TextRow figure_row(std::string label, const Score& score) {
  return {std::move(label),
          format_duration(score.seconds),
          format_percent(score.utilization),
          format_energy(score.joules),
          format_real(score.watts) + " W",
          format_real(score.area) + " mm2",
          score.fits ? "" : "*"};
}

/// At most kMaxFrontRows of a front, evenly spaced, with both ends.
std::vector<Score> sample_front(const std::vector<Score>& front) {
  const size_t shown = std::min(front.size(), kMaxFrontRows);
  std::vector<Score> sample;
  for (size_t i = 0; i < shown; ++i) {
    sample.push_back(front[i == 0 ? 0 : i * (front.size() - 1) / (shown - 1)]);
  }
  return sample;
}

/// The winners and the fronts of one workload, or of the means across all, with one row for each
/// design.
std::string format_section(const SweepResult& sweep, std::string_view title,
                           const std::vector<Score>& all, DesignNames& names) {
  const std::vector<Score> scores = within_limits(all);
  std::string text = fmt::format("\n{}\n", printable(title));
  if (!sweep.limits.empty()) {
    text += fmt::format("  within the limits: {} of {}\n", format_count(std::ssize(scores)),
                        counted(all.size(), "design"));
  }
  if (scores.empty()) {
    return text + "  no design to compare\n";
  }
  std::vector<Score> shown;
  std::vector<std::string> wins;
  for (const Winner& winner : find_winners(scores, goals_of(sweep))) {
    shown.push_back(winner.score);
    wins.push_back(
        fmt::format("best {}{}: {}{}", winner.goal, winner.best_that_fits ? " that fits" : "",
                    names.name(winner.score),
                    sweep.search ? fmt::format(", at {:.4g}", winner.score.objective) : ""));
  }
  text += wins.empty() ? "  no design both fits in memory and has the searched column\n"
                       : fmt::format("  {}\n", fmt::join(wins, "; "));
  std::map<size_t, std::vector<std::string_view>> fronts_of;
  for (const Objective& cost : std::span(kSweepCosts).first(kFrontsShown)) {
    if (!varies(scores, cost.figure)) {
      continue;
    }
    const std::vector<Score> front = pareto_front(scores, cost);
    std::ranges::copy(sample_front(front), std::back_inserter(shown));
    for (const Score& score : front) {
      fronts_of[score.design].push_back(cost.name);
    }
    if (front.size() > kMaxFrontRows) {
      text += fmt::format("  front: time, {} ({} of {})\n", cost.name, kMaxFrontRows,
                          format_count(std::ssize(front)));
    }
  }
  std::ranges::sort(shown, {},
                    [](const Score& score) { return std::pair(score.seconds, score.design); });
  const auto is_same = [](const Score& a, const Score& b) { return a.design == b.design; };
  shown.erase(std::unique(shown.begin(), shown.end(), is_same), shown.end());
  std::vector<TextRow> rows{figure_headings()};
  rows.back().emplace_back(fronts_of.empty() ? "" : "front: time and");
  for (const Score& score : shown) {
    rows.push_back(figure_row(names.name(score), score));
    rows.back().push_back(fmt::to_string(fmt::join(fronts_of[score.design], ", ")));
  }
  return text + format_text_table(std::move(rows), "<>>>>><<", "  ");
}

/// The figures of a search's winner on each workload, and the axes at whose end it lies.
std::string format_winner(const SweepResult& sweep,
                          const std::vector<std::vector<Score>>& workloads,
                          const std::vector<Score>& means, DesignNames& names) {
  const std::vector<Winner> winners = find_winners(within_limits(means), goals_of(sweep));
  if (winners.empty()) {
    return "";
  }
  const Score& best = winners.back().score;
  std::string text;
  if (workloads.size() > 1) {
    std::vector<TextRow> rows{figure_headings()};
    for (size_t i = 0; i < std::min(workloads.size(), kMaxWorkloads); ++i) {
      rows.push_back(figure_row(elide(sweep.workloads[i], kMaxLabelWidth),
                                *std::ranges::find(workloads[i], best.design, &Score::design)));
    }
    text = fmt::format("\n{} on each workload\n{}", names.name(best),
                       format_text_table(std::move(rows), "<>>>>><", "  "));
  }
  std::vector<std::string> ends;
  size_t stride = sweep.grid_size();
  for (const SweepAxis& axis : sweep.axes) {
    stride /= axis.steps;
    const size_t step = sweep.searched[best.design] / stride % axis.steps;
    if (axis.is_ordered && axis.steps > 2 && (step == 0 || step + 1 == axis.steps)) {
      ends.push_back(fmt::format("the {} step of {}", step == 0 ? "first" : "last",
                                 sweep.keys[axis.keys.front()]));
    }
  }
  if (!ends.empty()) {
    text += fmt::format("\n{} is at {}. A longer axis may hold a better design.\n",
                        names.name(best), fmt::join(ends, " and "));
  }
  return text;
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
    const auto is_same = [](const SettingValue& a, const SettingValue& b) {
      return a == b || setting_text(a) == setting_text(b);
    };
    if (!std::ranges::equal(point.figures, first.figures, is_same) || point.fits != first.fits ||
        !point.error.empty()) {
      return false;
    }
  }
  return steps > 1;
}

std::string format_notes(const SweepResult& sweep) {
  std::string notes = fmt::format(
      "\nTime and energy, dynamic and static, are for one {}. Utilization is useful MACs over\n"
      "the most that the MXUs could do. No design beats one on a front in both of its figures.\n",
      compares_per_example(sweep) ? "example" : "step");
  if (std::ranges::count(sweep.metrics, "serving.seconds") > 0) {
    notes +=
        "Where a workload is served, a step is the prefill and all decoding of a mean batch.\n";
  }
  const auto too_large = static_cast<size_t>(std::ranges::count_if(
      sweep.points, [](const SweepPoint& point) { return point.error.empty() && !point.fits; }));
  if (too_large > 0) {
    notes += fmt::format("* does not fit in memory: {} in all, left off the fronts.\n",
                         counted(too_large, "point"));
  }
  const auto beyond =
      static_cast<size_t>(std::ranges::count_if(sweep.points, [&](const SweepPoint& point) {
        return point.error.empty() && sweep.figure(point, "reticles") > 1;
      }));
  if (beyond > 0) {
    notes += fmt::format(
        "The device is beyond the reticle at {}; the limit {{reticles: 1}} rules that out.\n",
        counted(beyond, "point"));
  }
  for (size_t axis = 0; axis < sweep.axes.size() && !sweep.search; ++axis) {
    if (changes_nothing(sweep, axis)) {
      for (const size_t key : sweep.axes[axis].keys) {
        notes += fmt::format("{} has no effect on any point.\n", sweep.keys[key]);
      }
    }
  }
  return notes;
}

}  // namespace

std::string describe_errors(const SweepResult& sweep) {
  std::vector<double> errors;
  for (const SweepPoint& point : sweep.points) {
    if (point.error.empty() && !std::isnan(sweep.figure(point, "accuracy.mean_error"))) {
      errors.push_back(sweep.figure(point, "accuracy.mean_error"));
    }
  }
  if (errors.empty()) {
    return "No point has measurements for its chip, work and compiler.";
  }
  const auto [least, most] = std::ranges::minmax(errors);
  return fmt::format(
      "Measurements exist for the chip, work and compiler of {}; the mean error is {}{}.",
      counted(errors.size(), "point"), least < most ? format_percent(least) + " to " : "",
      format_percent(most));
}

std::string describe_search(const SweepResult& sweep) {
  const SweepSearch search = sweep.search.value_or(SweepSearch());
  return fmt::format("Search: {} {}, over {} of {}, with seed {}",
                     search.maximizes ? "maximize" : "minimize", search.column,
                     format_count(std::ssize(sweep.searched)), counted(sweep.grid_size(), "design"),
                     search.seed);
}

std::string format_sweep_summary(const SweepResult& sweep) {
  std::string head = sweep.description.empty() ? "" : printable(sweep.description) + "\n";
  head +=
      fmt::format("{}: {} x {}\n", counted(sweep.points.size(), "point"),
                  counted(sweep.workloads.size(), "workload"), counted(sweep.designs(), "design"));
  if (sweep.search) {
    head += describe_search(sweep) + "\n";
  }
  if (sweep.compiles_with_best) {
    head += "Compiler: best, since the MXUs or the on-chip memories vary\n";
  }
  head += format_limits(sweep);

  if (compares_machines(sweep)) {
    for (size_t i = 0; i < std::min(sweep.workloads.size(), kMaxWorkloads); ++i) {
      head += format_machines(sweep, i);
    }
    return wrap_lines(
        head + std::string(kMachineNotes) + describe_errors(sweep) + "\n" + format_errors(sweep),
        kSummaryWidth);
  }
  const std::vector<std::vector<Score>> scores = score_workloads(sweep);
  const std::vector<Score> means = score_across(scores);
  const bool has_several = scores.size() > 1;
  DesignNames names(sweep, scores);
  std::string body;
  // A search seeks one design for all workloads, so it has no table for each.
  if (!sweep.search || !has_several) {
    for (size_t i = 0; i < std::min(scores.size(), kMaxWorkloads); ++i) {
      body += format_section(sweep, sweep.workloads[i], scores[i], names);
    }
  }
  if (has_several) {
    body += format_section(sweep,
                           fmt::format("Across workloads: geometric means, at the {} where all ran",
                                       counted(means.size(), "design")),
                           means, names);
  }
  if (sweep.search) {
    body += format_winner(sweep, scores, means, names);
  }
  if (scores.size() > kMaxWorkloads) {
    body += fmt::format("\nSee results.csv for {}.\n",
                        counted(scores.size() - kMaxWorkloads, "more workload"));
  }
  return wrap_lines(head + names.legend() + body + format_notes(sweep) + describe_errors(sweep) +
                        "\n" + format_errors(sweep),
                    kSummaryWidth);
}

}  // namespace tpusim
