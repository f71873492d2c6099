#include "sim/studies/sweep/search.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "sim/studies/sweep/optimizer/optimizer.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

// The designs of a batch run side by side. Their number follows neither the cores nor the budget,
// so that a search with more of either repeats the same designs. The first batch is random.
constexpr size_t kFirstBatch = 12;
constexpr size_t kSmallestBatch = 4;
constexpr size_t kLargestBatch = 256;

size_t batch_after(size_t designs) {
  return designs == 0 ? kFirstBatch : std::clamp(designs / 8, kSmallestBatch, kLargestBatch);
}

/// The checks of a design that need no simulation. The sweep must outlive this object.
class Screen {
 public:
  explicit Screen(const Sweep& sweep) : sweep_(sweep) {}

  /// Parts whose size the run decides are taken at their smallest against a maximum, and at their
  /// largest against a minimum.
  double area_excess(size_t design) {
    double excess = -1;
    for (const SweepLimit& limit : sweep_.limits) {
      if (limit.column != "area_mm2" && limit.column != "reticles") {
        continue;
      }
      const ChipConfig chip = make_point(sweep_, design).chip;
      const auto figure = limit.column == "reticles" ? &Die::reticles : &Die::total_mm2;
      const Die smallest = estimate_die(chip, {});
      smallest_mm2_ = std::min(smallest_mm2_, smallest.total_mm2());
      largest_mm2_ = std::max(largest_mm2_, smallest.total_mm2());
      double value = (smallest.*figure)();
      if (value < limit.min) {
        const Die largest = estimate_die(chip, {kUnlimitedBytes, {1, kMaxInteger}});
        value = std::min(limit.min, (largest.*figure)());
      }
      excess = std::max(excess, limit.excess(value));
    }
    return excess;
  }

  bool is_possible(size_t design) {
    try {
      for (size_t point = design; point < sweep_.points(); point += sweep_.designs()) {
        check_point(make_point(sweep_, point));
      }
    } catch (const InputError& error) {
      refusal_ = error.what();
      return false;
    }
    return true;
  }

  [[noreturn]] void refuse_all() const {
    require(refusal_.empty(), "the search found no design that can run within the limits: {}",
            refusal_);
    refuse(
        "the search found no design within the limit on area; those that it saw take {:.3g} to "
        "{:.3g} mm2. Change the limit or the axes, or run one design to see what takes the area",
        smallest_mm2_, largest_mm2_);
  }

 private:
  const Sweep& sweep_;
  double smallest_mm2_ = std::numeric_limits<double>::infinity();
  double largest_mm2_ = 0;
  std::string refusal_;
};

/// The designs that have run, as the optimizer sees them.
class History {
 public:
  History(const Sweep& sweep, const SweepSearch& search) : sweep_(sweep), search_(search) {}

  void add(size_t design, const SweepRun& run) {
    const SweepResult& outline = run.outline();
    Trial& trial = trials_.emplace_back(Trial{.design = design});
    trial.excesses.assign(sweep_.limits.size(), -1);
    std::vector<double>& values = values_.emplace_back();
    bool is_usable = true;
    for (size_t point = design; point < sweep_.points(); point += sweep_.designs()) {
      const SweepPoint row = run.row(point);
      is_usable &= row.error.empty() && row.fits;
      if (!row.error.empty()) {
        continue;
      }
      has_zero_ |= values.emplace_back(outline.column(row, search_.column)) <= 0;
      for (size_t i = 0; i < sweep_.limits.size(); ++i) {
        const SweepLimit& limit = sweep_.limits[i];
        trial.excesses[i] =
            std::max(trial.excesses[i], limit.excess(outline.column(row, limit.column)));
      }
    }
    if (!is_usable) {
      values.clear();
    }
  }

  /// A positive column is modelled by its logarithm, in which factors add.
  const std::vector<Trial>& trials() {
    for (size_t at = 0; at < trials_.size(); ++at) {
      const double mean = mean_of_column(values_[at], !has_zero_);
      if (std::isfinite(mean)) {
        trials_[at].loss = (search_.maximizes ? -1 : 1) * (has_zero_ ? mean : std::log(mean));
      }
    }
    return trials_;
  }

 private:
  const Sweep& sweep_;
  const SweepSearch& search_;
  std::vector<Trial> trials_;
  /// For each trial, the searched column on each workload. A design that cannot be used has none.
  std::vector<std::vector<double>> values_;
  bool has_zero_ = false;
};

}  // namespace

size_t search_designs(const Sweep& sweep, const SweepSearch& search, SweepRun& run, size_t jobs,
                      const std::function<void(double)>& progress) {
  Screen screen(sweep);
  DesignSpace space{.excess = [&](size_t design) { return screen.area_excess(design); },
                    .is_valid = [&](size_t design) { return screen.is_possible(design); }};
  for (const SweepAxis& axis : run.outline().axes) {
    space.axes.push_back({axis.steps, axis.is_ordered});
  }
  BayesianOptimizer optimizer(std::move(space), search.seed);
  History history(sweep, search);
  const size_t budget = search.points / sweep.workloads.size();
  size_t simulated = 0;
  for (size_t done = 0; done < budget;) {
    const std::vector<size_t> designs =
        optimizer.propose(history.trials(), std::min(budget - done, batch_after(done)));
    if (designs.empty()) {
      if (done == 0) {
        screen.refuse_all();
      }
      break;
    }
    std::vector<size_t> points;
    for (const size_t design : designs) {
      run.add_design(design);
      for (size_t point = design; point < sweep.points(); point += sweep.designs()) {
        points.insert(points.end(), run.is_pending(point) ? 1 : 0, point);
      }
    }
    run.run(points, jobs, [&](double share) {
      progress((static_cast<double>(done) + share * static_cast<double>(designs.size())) /
               static_cast<double>(budget));
    });
    for (const size_t design : designs) {
      history.add(design, run);
    }
    simulated += points.size();
    done += designs.size();
  }
  return simulated;
}

}  // namespace tpusim
