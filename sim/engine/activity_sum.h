#pragma once

#include <boost/container/small_vector.hpp>

#include "models/chip/activity.h"

namespace tpusim {

/// A weighted sum of the time of activities, in real numbers that only the end rounds.
class ActivitySum {
 public:
  /// An activity has two parts: the links' busy time, and all the rest, which has its cycles.
  void add_links(const Activity& activity, double times);
  void add_cores(const Activity& activity, double times);
  void add(const ActivitySum& other, double times);

  [[nodiscard]] double cycles() const { return cores_.empty() ? 0 : cores_.front(); }

  [[nodiscard]] Activity rounded() const;

 private:
  /// The amounts of each part, in the order in which they are visited.
  boost::container::small_vector<double, 20> cores_;
  boost::container::small_vector<double, 4> links_;
};

}  // namespace tpusim
