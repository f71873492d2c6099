#pragma once

#include <span>
#include <vector>

#include "models/chip/activity.h"

namespace tpusim {

/// A weighted sum of the time of activities, in real numbers that only the end rounds.
class ActivitySum {
 public:
  /// An activity has two parts: what the links did, and all the rest, which has its cycles.
  void add_links(const Activity& activity, double times);
  void add_cores(const Activity& activity, double times);
  void add(const ActivitySum& other, double times);

  [[nodiscard]] double cycles() const { return cycles_; }

  /// With parts that add up to their wholes. `streaming` has, for each core, the cycles in which
  /// operands enter its arrays, which are counted and not estimated.
  Activity rounded(std::span<const Cycles> streaming);

 private:
  double& amount(size_t at) {
    return at < amounts_.size() ? amounts_[at] : amounts_.emplace_back();
  }

  std::vector<double> amounts_;
  double cycles_ = 0;
  /// The cycles in which the links were busy, and in which they were on the critical path.
  double links_busy_ = 0;
  double links_critical_ = 0;
};

}  // namespace tpusim
