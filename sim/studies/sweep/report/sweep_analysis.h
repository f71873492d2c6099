// Which designs of a sweep are best, and which are on a Pareto front. No formatting.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/studies/sweep/report/sweep_result.h"

namespace tpusim {

/// How one design did, on one workload or across all.
struct Score {
  /// SweepResult::points[design].values are its settings.
  size_t design = 0;
  double seconds = 0;
  double utilization = 0;
  /// Dynamic and static energy together.
  double joules = 0;
  double area = 0;
  double watts = 0;
  double pes = 0;
  double vmem_bytes = 0;
  /// Whether the run fits in HBM.
  bool fits = true;
  bool within_limits = true;
  /// The column that a search optimises. It is NaN if the point has no such figure.
  double objective = 0;
};

struct Objective {
  std::string_view name;
  double Score::*figure;
  bool more_is_better = false;
};

/// The objectives for which a sweep names a best design.
inline constexpr std::array kSweepGoals{
    Objective{"time", &Score::seconds},
    Objective{"utilization", &Score::utilization, true},
    Objective{"energy", &Score::joules},
};

/// kSweepGoals or, for a search, its one goal. The sweep must outlive the goals.
std::vector<Objective> goals_of(const SweepResult& sweep);

/// The costs for which a sweep draws a Pareto front against time.
inline constexpr std::array kSweepCosts{
    Objective{"area", &Score::area},       Objective{"power", &Score::watts},
    Objective{"energy", &Score::joules},   Objective{"PEs", &Score::pes},
    Objective{"VMEM", &Score::vmem_bytes},
};

/// Whether the batch of some workload varies. Steps then do unequal work, so every Score's time and
/// energy are for one example.
bool compares_per_example(const SweepResult& sweep);

/// For each workload, the scores of the designs at which it ran, in the designs' order.
std::vector<std::vector<Score>> score_workloads(const SweepResult& sweep);

/// The scores of the designs at which every workload ran. They are geometric means, so that a long
/// workload weighs no more than a short one. A design fits, or is within the limits, only if that
/// holds for every workload. Its power is the highest among the workloads. The objective
/// has an arithmetic mean if any of its values is not positive.
std::vector<Score> score_across(std::span<const std::vector<Score>> workloads);

std::vector<Score> within_limits(std::span<const Score> scores);

/// Whether any two of the scores differ in the figure.
bool varies(std::span<const Score> scores, double Score::*figure);

/// The best score for the goal, or nothing if there are no scores. A tie goes to the faster design,
/// and then to the earlier one.
std::optional<Score> best_score(std::span<const Score> scores, const Objective& goal);

struct Winner {
  std::string_view goal;
  Score score;
  /// Whether this is the best design that fits in HBM, listed after a winner that does not fit.
  bool best_that_fits = false;
};

/// The best design for each goal. A winner that does not fit in HBM is followed by the
/// best design that does. The winner of a search always fits.
std::vector<Winner> find_winners(std::span<const Score> scores, std::span<const Objective> goals);

/// The Pareto front of time and `cost` among the designs that fit in HBM, fastest first: those that
/// no other dominates. Among designs that are equal in both figures, only the earliest is kept.
std::vector<Score> pareto_front(std::span<const Score> scores, const Objective& cost);

}  // namespace tpusim
