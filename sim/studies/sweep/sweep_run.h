#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sim/studies/sweep/journal.h"
#include "sim/studies/sweep/point_runner.h"
#include "sim/studies/sweep/report/sweep_result.h"
#include "sim/studies/sweep/shard.h"

namespace tpusim {

struct MergedSweep {
  /// Points that no shard has saved yet. What follows holds only if there are none.
  size_t missing = 0;
  SweepResult result;
  /// False if results.csv already had this very content.
  bool written = false;
  /// Where an earlier results.csv with other content went, if there was one.
  std::string moved_to;
};

/// One process's work on a sweep, which must outlive it, in a folder that others may share.
class SweepRun {
 public:
  SweepRun(const Sweep& sweep, const std::string& folder);

  /// The shard's points that are not saved, or that crashed.
  [[nodiscard]] std::vector<size_t> pending(Shard shard) const;

  /// Saves each point as it finishes, and then tells `progress` the fraction that has.
  void run(const std::vector<size_t>& points, size_t jobs,
           const std::function<void(double)>& progress);

  /// Gathers the points of all shards, and writes results.csv and report.html if every one is
  /// there.
  [[nodiscard]] MergedSweep merge() const;

  [[nodiscard]] std::string results_path() const { return folder_ + "/results.csv"; }

 private:
  void publish(MergedSweep& merged) const;

  const Sweep& sweep_;
  std::string folder_;
  PointRunner runner_;
  Journal journal_;
  /// Of each point.
  std::vector<std::string> keys_;
};

}  // namespace tpusim
