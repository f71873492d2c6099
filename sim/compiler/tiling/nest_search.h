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
  Shortlist(Bytes capacity, size_t length) : capacity_(capacity), length_(length) {}

  bool fits(Bytes footprint) {
    least_footprint_ = std::min(least_footprint_, footprint);
    return footprint <= capacity_;
  }

  /// A tiling with a forecast above this would not get on the list.
  [[nodiscard]] double bar() const {
    return tilings_.size() < length_ ? std::numeric_limits<double>::infinity()
                                     : score(tilings_.back());
  }

  /// Of two that tie, the one offered first is better.
  void offer(const Tiling& tiling) {
    const auto better = [](const Tiling& a, const Tiling& b) { return score(a) < score(b); };
    tilings_.insert(std::upper_bound(tilings_.begin(), tilings_.end(), tiling, better), tiling);
    tilings_.resize(std::min(tilings_.size(), length_));
  }

  [[nodiscard]] const std::vector<Tiling>& tilings() const { return tilings_; }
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
  std::vector<Tiling> tilings_;
  Bytes least_footprint_{std::numeric_limits<int64_t>::max()};
};

/// Offers the shortlist every tiling that could get on it. With `move_once`, only those that load
/// no byte twice.
void search_nest(const MatrixTask& task, const ChipConfig& chip, const CostGuide& guide,
                 bool move_once, Shortlist& shortlist);

}  // namespace tpusim
