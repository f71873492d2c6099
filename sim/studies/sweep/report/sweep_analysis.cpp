#include "sim/studies/sweep/report/sweep_analysis.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <map>
#include <tuple>

namespace tpusim {
namespace {

/// The objective's figure, negated where necessary so that less is always better.
double penalty(const Score& score, const Objective& objective) {
  const double figure = score.*objective.figure;
  if (std::isnan(figure)) {
    return std::numeric_limits<double>::infinity();
  }
  return objective.more_is_better ? -figure : figure;
}

/// Combines one design's scores on all workloads. The hardware figures are the same in each score,
/// unless VMEM is unlimited.
Score combine(const std::vector<Score>& scores, bool objective_is_positive) {
  Score mean = scores.front();
  const auto average = [&](double Score::*figure, bool is_geometric) {
    std::vector<double> values(scores.size());
    std::ranges::transform(scores, values.begin(), figure);
    mean.*figure = mean_of_column(values, is_geometric);
  };
  for (const Objective& goal : kSweepGoals) {
    average(goal.figure, true);
  }
  average(&Score::objective, objective_is_positive);
  mean.fits = std::ranges::all_of(scores, &Score::fits);
  mean.within_limits = std::ranges::all_of(scores, &Score::within_limits);
  mean.area = std::ranges::max(scores, {}, &Score::area).area;
  mean.watts = std::ranges::max(scores, {}, &Score::watts).watts;
  return mean;
}

std::vector<Score> that_fit(std::span<const Score> scores) {
  std::vector<Score> fitting;
  std::ranges::copy_if(scores, std::back_inserter(fitting), &Score::fits);
  return fitting;
}

}  // namespace

std::vector<Objective> goals_of(const SweepResult& sweep) {
  if (sweep.search) {
    return {{sweep.search->column, &Score::objective, sweep.search->maximizes}};
  }
  return {kSweepGoals.begin(), kSweepGoals.end()};
}

bool compares_per_example(const SweepResult& sweep) {
  std::map<size_t, double> first_batch;
  for (const SweepPoint& point : sweep.points) {
    if (point.error.empty() &&
        first_batch.try_emplace(point.workload, point.examples_per_step).first->second !=
            point.examples_per_step) {
      return true;
    }
  }
  return false;
}

std::vector<std::vector<Score>> score_workloads(const SweepResult& sweep) {
  const bool per_example = compares_per_example(sweep);
  std::vector<std::vector<Score>> scores(sweep.workloads.size());
  for (size_t i = 0; i < sweep.points.size(); ++i) {
    const SweepPoint& point = sweep.points[i];
    if (!point.error.empty()) {
      continue;
    }
    const double examples = per_example ? point.examples_per_step : 1;
    scores[point.workload].push_back({
        .design = i % sweep.designs(),
        .seconds = sweep.figure(point, "seconds") / examples,
        .utilization = sweep.figure(point, "mxu_utilization"),
        .joules = sweep.figure(point, "total_energy_joules") / examples,
        .area = sweep.figure(point, "area_mm2"),
        .watts = sweep.figure(point, "watts"),
        .pes = static_cast<double>(point.pes),
        .vmem_bytes = static_cast<double>(point.vmem_bytes),
        .fits = point.fits,
        .within_limits = sweep.broken_limits(point).empty(),
        .objective = sweep.search ? sweep.column(point, sweep.search->column) : 0,
    });
  }
  return scores;
}

std::vector<Score> score_across(std::span<const std::vector<Score>> workloads) {
  std::map<size_t, std::vector<Score>> by_design;
  bool has_zero = false;
  for (const std::vector<Score>& scores : workloads) {
    for (const Score& score : scores) {
      by_design[score.design].push_back(score);
      has_zero |= score.objective <= 0;
    }
  }
  std::vector<Score> means;
  for (const auto& [design, scores] : by_design) {
    if (scores.size() == workloads.size()) {
      means.push_back(combine(scores, !has_zero));
    }
  }
  return means;
}

std::vector<Score> within_limits(std::span<const Score> scores) {
  std::vector<Score> within;
  std::ranges::copy_if(scores, std::back_inserter(within), &Score::within_limits);
  return within;
}

bool varies(std::span<const Score> scores, double Score::*figure) {
  return std::ranges::adjacent_find(scores, std::ranges::not_equal_to(), figure) != scores.end();
}

std::optional<Score> best_score(std::span<const Score> scores, const Objective& goal) {
  if (scores.empty()) {
    return std::nullopt;
  }
  return std::ranges::min(scores, {}, [&](const Score& score) {
    return std::tuple(penalty(score, goal), score.seconds, score.design);
  });
}

std::vector<Winner> find_winners(std::span<const Score> scores, std::span<const Objective> goals) {
  const std::vector<Score> fitting = that_fit(scores);
  std::vector<Winner> winners;
  for (const Objective& goal : goals) {
    const bool is_searched = goal.figure == &Score::objective;
    if (const std::optional<Score> best = best_score(is_searched ? fitting : scores, goal);
        best && !std::isnan((*best).*goal.figure)) {
      winners.push_back({goal.name, *best});
      if (const std::optional<Score> next = best_score(fitting, goal); next && !best->fits) {
        winners.push_back({goal.name, *next, true});
      }
    }
  }
  return winners;
}

std::vector<Score> pareto_front(std::span<const Score> scores, const Objective& cost) {
  std::vector<Score> by_time = that_fit(scores);
  std::ranges::sort(by_time, {}, [&](const Score& score) {
    return std::tuple(score.seconds, penalty(score, cost), score.design);
  });
  std::vector<Score> front;
  for (const Score& score : by_time) {
    if (front.empty() || penalty(score, cost) < penalty(front.back(), cost)) {
      front.push_back(score);
    }
  }
  return front;
}

}  // namespace tpusim
