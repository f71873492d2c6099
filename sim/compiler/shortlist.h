#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "sim/compiler/tiling.h"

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
                                     : tilings_.back().estimated_cycles;
  }

  /// Of two that tie, the one with fewer steps is better, and then the one offered first.
  void offer(const Tiling& tiling) {
    const auto better = [](const Tiling& a, const Tiling& b) {
      const double gain = b.estimated_cycles - a.estimated_cycles;
      return std::abs(gain) > 1e-12 * b.estimated_cycles ? gain > 0 : a.steps < b.steps;
    };
    tilings_.insert(std::upper_bound(tilings_.begin(), tilings_.end(), tiling, better), tiling);
    tilings_.resize(std::min(tilings_.size(), length_));
  }

  [[nodiscard]] const std::vector<Tiling>& tilings() const { return tilings_; }
  [[nodiscard]] Bytes least_footprint() const { return least_footprint_; }

 private:
  Bytes capacity_;
  size_t length_;
  std::vector<Tiling> tilings_;
  Bytes least_footprint_{std::numeric_limits<int64_t>::max()};
};

}  // namespace tpusim
