#pragma once

#include <optional>
#include <vector>

namespace tpusim {

/// The time that work still needs, from its rate. Early rates mislead: a run may simulate its first
/// steps one by one, and then fast-forward through the rest. So there is no estimate until a
/// twentieth of the work is done, and three windows in a row have had much the same rate.
///
///   compiling | first progress                                 now
///   ----------+-----------+-----------+-----------+-----------+
///             | warm-up   | window    | window    | window    |
class WaitEstimate {
 public:
  /// Takes note that `fraction` of the work is done at the time `seconds`, and returns the seconds
  /// that are left if the rate can tell.
  std::optional<double> update(double seconds, double fraction);

 private:
  struct Sample {
    double seconds;
    double fraction;
  };

  /// Interpolates between the samples on either side of the time.
  [[nodiscard]] double fraction_at(double seconds) const;

  /// From the first progress to the latest, ever further apart.
  std::vector<Sample> samples_;
};

}  // namespace tpusim
