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
  /// The number of points that no shard has saved yet. The other fields are valid only if it is 0.
  size_t missing = 0;
  SweepResult result;
  /// Whether results.csv was written. It is not if it already had this content.
  bool written = false;
  /// The path to which an earlier results.csv with other content was copied. Empty if there was
  /// none.
  std::string moved_to;
};

/// One process's work on a sweep, in a folder that other processes may share. The sweep must
/// outlive this object.
class SweepRun {
 public:
  SweepRun(const Sweep& sweep, const std::string& folder);

  /// The shard's points that are not saved, or that crashed.
  [[nodiscard]] std::vector<size_t> pending(Shard shard) const;

  /// Saves each point as it finishes, and then calls `progress` with the fraction of points that
  /// are done.
  void run(const std::vector<size_t>& points, size_t jobs,
           const std::function<void(double)>& progress);

  /// Gathers the points of all shards. If none is missing, writes results.csv and report.html.
  [[nodiscard]] MergedSweep merge() const;

  [[nodiscard]] std::string results_path() const { return folder_ + "/results.csv"; }

 private:
  void publish(MergedSweep& merged) const;

  const Sweep& sweep_;
  std::string folder_;
  PointRunner runner_;
  Journal journal_;
  /// The journal key of each point.
  std::vector<std::string> keys_;
};

}  // namespace tpusim
