// The search over the tilings of a matmul or a convolution.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/tiling/tiling.h"

namespace tpusim {

/// The best tilings that a search has met so far.
class Shortlist {
 public:
  /// Of tilings that take at most `capacity`, with forecasts below `ceiling`.
  Shortlist(Bytes capacity, size_t length, double ceiling = std::numeric_limits<double>::infinity())
      : capacity_(capacity), length_(length), ceiling_(ceiling) {}

  bool fits(Bytes footprint) {
    least_footprint_ = std::min(least_footprint_, footprint);
    return footprint <= capacity_;
  }

  /// A tiling with a forecast above this would not get on the list.
  [[nodiscard]] double bar() const {
    return tilings_.size() < length_ ? ceiling_ : std::min(ceiling_, score(tilings_.back()));
  }

  /// Of two that tie, the one offered first is better.
  void offer(const Tiling& tiling) {
    if (tiling.estimated_cycles >= bar()) {
      return;
    }
    const auto better = [](const Tiling& a, const Tiling& b) { return score(a) < score(b); };
    tilings_.insert(std::upper_bound(tilings_.begin(), tilings_.end(), tiling, better), tiling);
    tilings_.resize(std::min(tilings_.size(), length_));
  }

  [[nodiscard]] const std::vector<Tiling>& tilings() const { return tilings_; }
  [[nodiscard]] Bytes capacity() const { return capacity_; }
  [[nodiscard]] Bytes least_footprint() const { return least_footprint_; }

 private:
  /// Twice the steps take twice as long to simulate, so they must gain something.
  static constexpr double kGainForTwiceTheSteps = 0.001;

  static double score(const Tiling& tiling) {
    return tiling.estimated_cycles *
           (1 + kGainForTwiceTheSteps * std::log2(static_cast<double>(tiling.steps)));
  }

  Bytes capacity_;
  size_t length_;
  double ceiling_;
  std::vector<Tiling> tilings_;
  Bytes least_footprint_{std::numeric_limits<int64_t>::max()};
};

/// Offers the shortlist every tiling that could get on it. With `move_once`, only those that load
/// no byte twice.
void search_nest(const MatrixTask& task, const ChipConfig& chip, const CostGuide& guide,
                 bool move_once, Shortlist& shortlist);

/// The same for any task, on one of `cores` that share HBM. Where all that it copies fits in VMEM
/// together, only tilings that move each byte once are considered.
void search_tilings(const Task& task, int64_t cores, const ChipConfig& chip, Shortlist& shortlist);

}  // namespace tpusim
