// How a task is cut into steps that fit in VMEM, and what a search for the best such cut needs.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "models/memory/room.h"
#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/mapping/layer_mapping.h"
#include "sim/compiler/nests/loop_nest.h"

namespace tpusim {

/// The loops run in the order group, outer, inner, k. With k innermost, partial sums never leave
/// the chip. A step loads the tiles that it lacks, multiplies one block, and stores finished sums.
struct Tiling {
  AxisValues tile{};
  /// The input whose own loop is the outer one.
  Side outer = Side::Lhs;
  PerSide<Hold> hold;
  /// The arrays compute the transposed product.
  bool swapped = false;
  /// With 2, a step's transfers overlap the work of its neighbours.
  int64_t buffers = 2;
  int64_t steps = 1;
  /// The most VMEM that the tiling's buffers take.
  Room scratch;
  /// A buffer cannot hold even what one fold needs.
  bool is_below_array = false;
  /// The tiler's forecast. It guides the compiler and is never reported.
  double estimated_cycles = 0;
  Demand demand;

  [[nodiscard]] Side inner() const { return outer == Side::Lhs ? Side::Rhs : Side::Lhs; }
};

/// What a tiling must have. A size of 0 along an axis leaves it open.
struct TilingPin {
  AxisValues tile{};
  std::optional<Side> outer;
  PerSide<std::optional<Hold>> hold;
  std::optional<bool> swapped;
  std::optional<int64_t> buffers;
  std::optional<int64_t> steps;
  /// No tile is smaller than the array, whatever the buffers are.
  bool whole_folds = false;

  bool operator==(const TilingPin&) const = default;
};

/// Traffic that is hidden still takes energy, so in a ranking each cycle of it counts as this many.
inline constexpr double kWeightOfTraffic = 0.01;

/// The best tilings that a search has met so far.
class Shortlist {
 public:
  /// Keeps the best `length` tilings that fit in `capacity` and have forecasts below `ceiling`.
  Shortlist(const Room& capacity, size_t length,
            double ceiling = std::numeric_limits<double>::infinity())
      : capacity_(capacity), length_(length), ceiling_(ceiling) {}

  bool fits(const Room& footprint) {
    const bool does = footprint.fits_in(capacity_);
    any_fits_ |= does;
    const auto excess = [&](const Room& room) { return most(room - capacity_, {}).total(); };
    if (!any_fits_ && (!nearest_ || excess(footprint) < excess(*nearest_))) {
      nearest_ = footprint;
    }
    return does;
  }

  /// A tiling with a forecast above this would not get on the list.
  [[nodiscard]] double bar() const { return ceiling_; }

  /// Whether a tiling could get on the list, if its forecast and its demand on HBM are at least
  /// `cycles` and `memory`.
  [[nodiscard]] bool could_take(double cycles, double memory, int64_t steps) const {
    const auto doublings = std::bit_width(static_cast<uint64_t>(steps)) - 1;
    return cycles <= ceiling_ &&
           score(cycles, memory, static_cast<double>(doublings)) <= last_score_;
  }

  /// Of two tilings that tie, the one offered first is better.
  void offer(const Tiling& tiling) {
    if (tiling.estimated_cycles >= bar()) {
      return;
    }
    const auto better = [](const Tiling& a, const Tiling& b) { return score(a) < score(b); };
    tilings_.insert(std::upper_bound(tilings_.begin(), tilings_.end(), tiling, better), tiling);
    tilings_.resize(std::min(tilings_.size(), length_));
    if (tilings_.size() == length_) {
      last_score_ = score(tilings_.back());
      ceiling_ = std::min(ceiling_, last_score_);
    }
  }

  [[nodiscard]] const std::vector<Tiling>& tilings() const { return tilings_; }
  [[nodiscard]] const Room& capacity() const { return capacity_; }
  [[nodiscard]] bool any_fits() const { return any_fits_; }
  /// If no tiling fits, the footprint that comes closest to fitting.
  [[nodiscard]] const std::optional<Room>& nearest() const { return nearest_; }

 private:
  /// Twice the steps take twice as long to simulate, so they must gain something.
  static constexpr double kGainForTwiceTheSteps = 0.001;

  static double score(double cycles, double memory, double doublings_of_steps) {
    return (cycles + kWeightOfTraffic * memory) * (1 + kGainForTwiceTheSteps * doublings_of_steps);
  }
  static double score(const Tiling& tiling) {
    return score(tiling.estimated_cycles, tiling.demand.memory, std::log2(real(tiling.steps)));
  }

  Room capacity_;
  size_t length_;
  double ceiling_;
  /// The score of the last tiling, once the list is full.
  double last_score_ = std::numeric_limits<double>::infinity();
  std::vector<Tiling> tilings_;
  bool any_fits_ = false;
  std::optional<Room> nearest_;
};

class MatmulSearches;

/// The arguments of a search for one core's tilings.
struct TilingSearch {
  const ChipConfig& chip;
  const CostGuide& guide;
  const TilingPin& pin;
  /// Receives the tilings.
  Shortlist& shortlist;
  /// If given, earlier searches on the same chip.
  MatmulSearches* earlier = nullptr;
};

}  // namespace tpusim
