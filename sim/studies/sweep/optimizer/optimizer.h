// Bayesian optimization over a grid of designs, under limits. It knows nothing of chips.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "sim/studies/sweep/optimizer/gaussian_process.h"

namespace tpusim {

struct GridAxis {
  size_t steps = 1;
  /// Whether neighbouring steps are alike, as sizes are and dataflows are not.
  bool is_ordered = false;
};

/// A design is a position in the grid, in which the last axis varies fastest.
struct DesignSpace {
  std::vector<GridAxis> axes;
  /// By how much a design breaks the limits that are known without trying it; at most 0 if it keeps
  /// them. It is called often, and at most once for each design.
  std::function<double(size_t)> excess;
  /// A slower check, for a design that is about to be proposed.
  std::function<bool(size_t)> is_valid;
};

struct Trial {
  size_t design = 0;
  /// What is minimised. A design that cannot be used has none.
  std::optional<double> loss;
  /// For each limit, by how much the design breaks it; at most 0 if it keeps it.
  std::vector<double> excesses;

  [[nodiscard]] bool is_feasible() const;
};

/// The same seed and trials give the same proposals.
class BayesianOptimizer {
 public:
  BayesianOptimizer(DesignSpace space, uint64_t seed);

  /// Up to `count` designs that have not been proposed before. With no trials they are random.
  /// Otherwise they are those with the most expected improvement. None means that none is left.
  std::vector<size_t> propose(std::span<const Trial> trials, size_t count);

 private:
  [[nodiscard]] size_t step_of(size_t design, size_t axis) const;
  [[nodiscard]] Site site_of(size_t design) const;
  size_t below(size_t bound) { return random_() % bound; }
  double excess(size_t design);
  size_t mutate(size_t design);
  size_t random_design();
  std::vector<size_t> candidates(std::span<const Trial*> best_first, size_t count);
  bool take(size_t design);
  std::vector<size_t> most_promising(std::span<const Trial* const> trials,
                                     std::span<const size_t> designs, size_t count);

  DesignSpace space_;
  std::vector<size_t> strides_;
  size_t designs_ = 1;
  std::mt19937_64 random_;
  MaternKernel kernel_;
  /// The excess of each design that has been looked at. It is infinite once the design is proposed
  /// or found invalid.
  std::map<size_t, double> excesses_;
};

}  // namespace tpusim
