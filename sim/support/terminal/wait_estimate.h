#pragma once

#include <optional>
#include <vector>

namespace tpusim {

/// Estimates the remaining time of some work from its rate. Early rates mislead: a run may simulate
/// its first steps one by one, and then fast-forward through the rest. So there is no estimate
/// until a twentieth of the work is done, and three consecutive windows have had nearly the same
/// rate.
///
///   compiling | first progress                                 now
///   ----------+-----------+-----------+-----------+-----------+
///             | warm-up   | window    | window    | window    |
class WaitEstimate {
 public:
  /// Records that `fraction` of the work is done at the time `seconds`. Returns the seconds that
  /// are left, or nothing if the rate is not yet steady.
  std::optional<double> update(double seconds, double fraction);

 private:
  struct Sample {
    double seconds;
    double fraction;
  };

  /// Interpolates between the samples on either side of the time.
  [[nodiscard]] double fraction_at(double seconds) const;

  /// Samples from the first progress to the latest. Their spacing grows with the elapsed time.
  std::vector<Sample> samples_;
};

}  // namespace tpusim
