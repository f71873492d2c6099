#pragma once

#include <deque>
#include <vector>

#include "models/array/array_model.h"

namespace tpusim {

/// Counts the cycles in which operands enter the arrays of at least one core.
class FeedUnion {
 public:
  /// Begins a layer that so many cores take part in.
  void start(size_t cores);

  /// A core's intervals come in order of time.
  void add(size_t core, const PeriodicInterval& interval);

  /// Ends the layer, and returns its count.
  Cycles finish();

 private:
  void count_earliest();

  std::vector<std::deque<PeriodicInterval>> pending_;
  Cycles counted_until_;
  Cycles count_;
};

}  // namespace tpusim
