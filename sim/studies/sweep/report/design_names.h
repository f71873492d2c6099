// The letters by which a sweep's summary calls designs, and the table that explains them.
#pragma once

#include <string>
#include <vector>

#include "sim/studies/sweep/report/sweep_analysis.h"

namespace tpusim {

inline constexpr size_t kSummaryWidth = 100;

/// The sweep must outlive this object.
class DesignNames {
 public:
  /// `all` has the scores of every workload.
  DesignNames(const SweepResult& sweep, std::span<const std::vector<Score>> all);

  /// "A" for the first design that is asked for, then "B", and "AA" after "Z".
  std::string name(const Score& score);

  /// Tables with a column for each named design, and a row for each swept key.
  [[nodiscard]] std::string legend() const;

 private:
  const SweepResult& sweep_;
  bool varies_pes_ = false;
  bool varies_vmem_ = false;
  std::vector<Score> named_;
};

}  // namespace tpusim
