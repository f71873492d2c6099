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
  /// Dynamic and static.
  double joules = 0;
  double area = 0;
  double watts = 0;
  double pes = 0;
  double vmem_bytes = 0;
  /// In HBM.
  bool fits = true;
  bool within_limits = true;
};

struct Objective {
  std::string_view name;
  double Score::*figure;
  bool more_is_better = false;
};

/// What a sweep names a best design for.
inline constexpr std::array kSweepGoals{
    Objective{"time", &Score::seconds},
    Objective{"utilization", &Score::utilization, true},
    Objective{"energy", &Score::joules},
};

/// What it sets against time.
inline constexpr std::array kSweepCosts{
    Objective{"area", &Score::area},       Objective{"power", &Score::watts},
    Objective{"energy", &Score::joules},   Objective{"PEs", &Score::pes},
    Objective{"VMEM", &Score::vmem_bytes},
};

/// Whether the batch of some workload varies. Steps then do unequal work, so every Score's time and
/// energy are for one example.
bool compares_per_example(const SweepResult& sweep);

/// For each workload, the designs at which it ran, in order.
std::vector<std::vector<Score>> score_workloads(const SweepResult& sweep);

/// The designs at which every workload ran, with geometric means, so that a long workload counts
/// for no more than a short one. A design fits, or is within the limits, if it is on every
/// workload. Its power is the most that any draws.
std::vector<Score> score_across(std::span<const std::vector<Score>> workloads);

std::vector<Score> within_limits(std::span<const Score> scores);

/// Whether any two of the scores differ in the figure.
bool varies(std::span<const Score> scores, double Score::*figure);

/// A tie goes to the faster design, then to the earlier. Nothing if there are no scores.
std::optional<Score> best_score(std::span<const Score> scores, const Objective& goal);

struct Winner {
  std::string_view goal;
  Score score;
  /// It stands in for the winner before it, which does not fit in HBM.
  bool best_that_fits = false;
};

/// The best design for each of kSweepGoals. One that does not fit is followed by the best that
/// does.
std::vector<Winner> find_winners(std::span<const Score> scores);

/// Fastest first, the designs that no other matches in both time and `cost` while beating them in
/// one. Of designs equal in both, the earliest that fits stands for all.
std::vector<Score> pareto_front(std::span<const Score> scores, const Objective& cost);

}  // namespace tpusim
