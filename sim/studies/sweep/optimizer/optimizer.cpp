// A Gaussian process predicts the loss, and each limit that some trial has broken. A design's
// promise is its expected improvement, times the chance that it keeps the limits (Gardner et al.,
// ICML 2014). A batch is filled by supposing that each chosen design turns out as predicted.
#include "sim/studies/sweep/optimizer/optimizer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <set>
#include <utility>

namespace tpusim {
namespace {

// These bound the optimizer's own time for each batch, whatever the size of the space.
constexpr size_t kTrialsModelled = 192;
constexpr size_t kTrialsForTuning = 96;
constexpr size_t kMutations = 1000;
constexpr size_t kRandomDesigns = 400;
constexpr size_t kRepairSteps = 64;
constexpr size_t kMostDesignsListed = 100'000;

/// Mutations start from this many of the best trials.
constexpr size_t kParents = 8;
constexpr double kTaken = std::numeric_limits<double>::infinity();

double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

double expected_improvement(double gain, double deviation) {
  const double z = gain / deviation;
  return gain * normal_below(z) +
         deviation * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
}

/// Feasible trials come first, by their loss; then the others, by their worst excess.
std::pair<int, double> rank(const Trial* trial) {
  if (!trial->loss) {
    return {2, 0};
  }
  return trial->is_feasible() ? std::pair(0, *trial->loss)
                              : std::pair(1, std::ranges::max(trial->excesses));
}

/// The functions to predict: the loss first, and then each constraint that a trial has broken.
struct Targets {
  explicit Targets(std::span<const Trial* const> trials) : values(trials.size()) {
    add(
        trials, [](const Trial& trial) { return trial.loss; }, /*is_constraint=*/false);
    add(
        trials, [](const Trial& trial) { return std::optional<double>(trial.loss ? -1 : 1); },
        true);
    for (size_t limit = 0; limit < trials.front()->excesses.size(); ++limit) {
      add(
          trials,
          [&](const Trial& trial) {
            return trial.loss ? std::optional(trial.excesses[limit]) : std::nullopt;
          },
          true);
    }
  }

  /// Centres a function's values. A trial that has none is given the mean.
  void add(std::span<const Trial* const> trials,
           const std::function<std::optional<double>(const Trial&)>& get, bool is_constraint) {
    double sum = 0;
    double count = 0;
    bool is_broken = false;
    for (const Trial* trial : trials) {
      if (const std::optional<double> value = get(*trial)) {
        sum += *value;
        ++count;
        is_broken |= *value > 0;
      }
    }
    if (is_constraint && !is_broken) {
      return;
    }
    const double centre = centres.emplace_back(sum / std::max(1.0, count));
    for (size_t at = 0; at < trials.size(); ++at) {
      values[at].push_back(get(*trials[at]).value_or(centre) - centre);
    }
  }

  /// For each trial, the value of each function less its centre.
  std::vector<std::vector<double>> values;
  std::vector<double> centres;
};

}  // namespace

bool Trial::is_feasible() const {
  return loss && std::ranges::all_of(excesses, [](double excess) { return excess <= 0; });
}

BayesianOptimizer::BayesianOptimizer(DesignSpace space, uint64_t seed)
    : space_(std::move(space)), strides_(space_.axes.size()), random_(seed) {
  for (size_t axis = space_.axes.size(); axis-- > 0;) {
    strides_[axis] = std::exchange(designs_, designs_ * space_.axes[axis].steps);
  }
  for (const GridAxis& axis : space_.axes) {
    kernel_.axes.push_back({axis.is_ordered, axis.is_ordered ? 1 : 0.5});
  }
}

size_t BayesianOptimizer::step_of(size_t design, size_t axis) const {
  return design / strides_[axis] % space_.axes[axis].steps;
}

Site BayesianOptimizer::site_of(size_t design) const {
  Site site;
  for (size_t axis = 0; axis < strides_.size(); ++axis) {
    site.push_back(static_cast<double>(step_of(design, axis)) /
                   static_cast<double>(std::max<size_t>(1, space_.axes[axis].steps - 1)));
  }
  return site;
}

double BayesianOptimizer::excess(size_t design) {
  const auto [known, is_new] = excesses_.try_emplace(design);
  return is_new ? known->second = space_.excess(design) : known->second;
}

/// Moves along one axis. On an ordered axis, a move of any order of magnitude is equally likely.
size_t BayesianOptimizer::mutate(size_t design) {
  if (strides_.empty()) {
    return design;
  }
  const size_t axis = below(strides_.size());
  const size_t steps = space_.axes[axis].steps;
  const size_t from = step_of(design, axis);
  size_t to = below(steps);
  if (space_.axes[axis].is_ordered) {
    const size_t distance = 1 + below(size_t{1} << below(std::bit_width(steps)));
    to = below(2) == 0 ? from - std::min(from, distance) : std::min(steps - 1, from + distance);
  }
  return design - from * strides_[axis] + to * strides_[axis];
}

/// A random design is moved until it keeps the known limits, since few designs may keep them.
size_t BayesianOptimizer::random_design() {
  size_t design = below(designs_);
  for (size_t step = 0; step < kRepairSteps && excess(design) > 0; ++step) {
    if (const size_t moved = mutate(design); excess(moved) <= excess(design)) {
      design = moved;
    }
  }
  return design;
}

std::vector<size_t> BayesianOptimizer::candidates(std::span<const Trial*> best_first,
                                                  size_t count) {
  std::set<size_t> seen;
  std::vector<size_t> found;
  const auto offer = [&](size_t design) {
    if (excess(design) <= 0 && seen.insert(design).second) {
      found.push_back(design);
    }
  };
  for (size_t i = 0; i < std::max(kRandomDesigns, 2 * count); ++i) {
    offer(random_design());
  }
  for (size_t i = 0; i < kMutations && !best_first.empty(); ++i) {
    size_t design = best_first[below(1 + below(std::min(kParents, best_first.size())))]->design;
    for (size_t moves = 1 + below(4); moves > 0; --moves) {
      design = mutate(design);
    }
    offer(design);
  }
  for (size_t design = 0;
       designs_ <= kMostDesignsListed && design < designs_ && found.size() < count; ++design) {
    offer(design);
  }
  return found;
}

bool BayesianOptimizer::take(size_t design) {
  excesses_[design] = kTaken;
  return space_.is_valid(design);
}

std::vector<size_t> BayesianOptimizer::most_promising(std::span<const Trial* const> trials,
                                                      std::span<const size_t> designs,
                                                      size_t count) {
  const Targets targets(trials);
  const size_t functions = targets.centres.size();
  std::vector<Site> sites;
  for (const Trial* trial : trials) {
    sites.push_back(site_of(trial->design));
  }
  const size_t tuned = std::min(trials.size(), kTrialsForTuning);
  tune_kernel(kernel_, std::span(sites).first(tuned), std::span(targets.values).first(tuned));
  for (const size_t design : designs) {
    sites.push_back(site_of(design));
  }
  GaussianProcess process(kernel_, sites, functions);
  for (size_t at = 0; at < trials.size(); ++at) {
    process.observe(at, targets.values[at], at + 1);
  }
  process.freeze_scales();

  const auto chance = [&](size_t site) {
    double all = 1;
    for (size_t function = 1; function < functions; ++function) {
      all *= normal_below(-(process.mean(function, site) + targets.centres[function]) /
                          process.deviation(function, site));
    }
    return all;
  };
  const bool has_best = trials.front()->is_feasible();
  double best = targets.values.front().front();
  std::vector<size_t> left(designs.size());
  std::iota(left.begin(), left.end(), trials.size());
  std::vector<size_t> chosen;
  while (chosen.size() < count && !left.empty()) {
    std::vector<double> promises(left.size());
    std::ranges::transform(left, promises.begin(), [&](size_t site) {
      return chance(site) * (has_best ? expected_improvement(best - process.mean(0, site),
                                                             process.deviation(0, site))
                                      : process.deviation(0, site));
    });
    const auto next = left.begin() + (std::ranges::max_element(promises) - promises.begin());
    const size_t site = *next;
    left.erase(next);
    if (const size_t design = designs[site - trials.size()]; take(design)) {
      chosen.push_back(design);
      std::vector<double> predicted(functions);
      for (size_t function = 0; function < functions; ++function) {
        predicted[function] = process.mean(function, site);
      }
      best = chance(site) > 0.5 ? std::min(best, predicted[0]) : best;
      process.observe(site, predicted, trials.size());
    }
  }
  return chosen;
}

std::vector<size_t> BayesianOptimizer::propose(std::span<const Trial> trials, size_t count) {
  // The model keeps the best trials, and the latest, so that it does not repeat its mistakes.
  std::vector<const Trial*> modelled(trials.size());
  std::ranges::transform(trials, modelled.begin(), [](const Trial& trial) { return &trial; });
  std::ranges::stable_sort(modelled, {}, rank);
  if (modelled.size() > kTrialsModelled) {
    std::sort(modelled.begin() + kTrialsModelled / 2, modelled.end(), std::greater());
    modelled.resize(kTrialsModelled);
  }
  std::vector<size_t> chosen;
  for (size_t looked_at = 0; chosen.empty() && looked_at < kMostDesignsListed;) {
    const std::vector<size_t> designs = candidates(modelled, count);
    if (designs.empty()) {
      break;
    }
    looked_at += designs.size();
    if (!trials.empty()) {
      chosen = most_promising(modelled, designs, count);
      continue;
    }
    for (const size_t design : designs) {
      if (chosen.size() < count && take(design)) {
        chosen.push_back(design);
      }
    }
  }
  return chosen;
}

}  // namespace tpusim
