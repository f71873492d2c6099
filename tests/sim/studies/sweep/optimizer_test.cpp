#include "sim/studies/sweep/optimizer/optimizer.h"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

namespace tpusim {
namespace {

// With one observation y at distance r, the mean is y k(r) / (1 + noise).
TEST(GaussianProcess, OneObservationGivesTheKernelTimesItsValue) {
  const MaternKernel kernel{.axes = {{.relevance = 2}}, .noise = 0.25};
  const std::vector<Site> sites{{0}, {0.5}};
  GaussianProcess process(kernel, sites, 1);
  process.observe(0, std::array{3.0}, 1);
  const double matern = (1 + std::sqrt(5) + 5.0 / 3) * std::exp(-std::sqrt(5));
  EXPECT_NEAR(process.mean(0, 1), 3 * matern / 1.25, 1e-12);
}

using Steps = std::array<double, 4>;

Steps steps_of(size_t design) {
  Steps steps{};
  for (size_t axis = steps.size(); axis-- > 0; design /= 8) {
    steps[axis] = static_cast<double>(design % 8);
  }
  return steps;
}

/// A roofline of two resources, with a ripple as from padding. The first axis is unordered.
Trial try_roofline(size_t design) {
  const auto [kind, compute, memory, clock] = steps_of(design);
  const double time = std::max(50 / (1 + compute) / (1 + clock), 6 / (1 + memory)) *
                      (1 + 0.1 * std::fmod(compute, 3)) * (1 + 0.05 * std::fmod(5 * kind + 2, 8));
  const double power = (1 + compute) * std::pow(1 + clock, 2) / 20 + memory;
  return {design, std::log(time), {power / 12 - 1}};
}

double excess_area(size_t design) { return steps_of(design)[1] + steps_of(design)[2] - 10; }

std::vector<Trial> search(uint64_t seed, size_t budget) {
  BayesianOptimizer optimizer({{{8, false}, {8, true}, {8, true}, {8, true}},
                               excess_area,
                               [](size_t design) { return design % 13 != 0; }},
                              seed);
  std::vector<Trial> trials;
  while (trials.size() < budget) {
    const std::vector<size_t> designs = optimizer.propose(trials, budget / 16);
    if (designs.empty()) {
      break;
    }
    std::ranges::transform(designs, std::back_inserter(trials), try_roofline);
  }
  return trials;
}

double best_loss(const std::vector<Trial>& trials) {
  double best = HUGE_VAL;
  for (const Trial& trial : trials) {
    best = trial.is_feasible() ? std::min(best, trial.loss.value_or(best)) : best;
  }
  return best;
}

std::vector<Trial> whole_grid() {
  std::vector<Trial> all;
  for (size_t design = 0; design < 4096; ++design) {
    if (excess_area(design) <= 0 && design % 13 != 0) {
      all.push_back(try_roofline(design));
    }
  }
  return all;
}

TEST(BayesianOptimizer, FindsTheBestOfAGridWithATwentiethOfIt) {
  const double best = best_loss(whole_grid());
  int found = 0;
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    found += best_loss(search(seed, 208)) < best + 0.02 ? 1 : 0;
  }
  EXPECT_GE(found, 9);
}

TEST(BayesianOptimizer, ProposesEachAdmissibleDesignOnceAndThenNone) {
  std::multiset<size_t> proposed;
  std::multiset<size_t> admissible;
  std::ranges::transform(search(1, 4096), std::inserter(proposed, proposed.end()), &Trial::design);
  std::ranges::transform(whole_grid(), std::inserter(admissible, admissible.end()), &Trial::design);
  EXPECT_EQ(proposed, admissible);
}

}  // namespace
}  // namespace tpusim
