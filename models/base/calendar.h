#pragma once

#include <cstddef>
#include <vector>

namespace tpusim {

/// The capacity of a shared resource over time, in cycles. Each flow gets what the flows that were
/// booked before it have left. This is the fast model of an arbiter that serves the oldest first.
class Calendar {
 public:
  struct Flow {
    double amount = 0;
    /// The amount arrives evenly from `begin` to `end`, or all at once if they are equal.
    double begin = 0;
    double end = 0;
    /// The most that the flow can take in a cycle.
    double most = 1;
  };

  /// When a flow's last part is served, and the mean of the times at which its parts are.
  struct Service {
    double end = 0;
    double mean = 0;
  };

  /// `capacity` is what the resource serves in a cycle.
  explicit Calendar(double capacity = 1) : capacity_(capacity) {}

  /// The time before `now` may be forgotten, and a later flow then begins no earlier.
  Service book(double now, Flow flow);

 private:
  /// From `begin` until the next stretch begins, `used` is booked in each cycle.
  struct Stretch {
    double begin = 0;
    double used = 0;
  };

  /// Makes a stretch begin at `time`, which lies in stretch `at` or at its end, and returns it.
  size_t split(size_t at, double time);

  double capacity_;
  std::vector<Stretch> stretches_{1};
};

}  // namespace tpusim
