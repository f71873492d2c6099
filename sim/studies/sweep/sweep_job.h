// One process's part in a sweep, from start to finish.
#pragma once

#include <functional>
#include <string>

#include "sim/studies/sweep/shard.h"
#include "sim/studies/sweep/sweep.h"

namespace tpusim {

struct SweepJob {
  /// Where the points and the reports are saved.
  std::string folder;
  Shard shard;
  size_t workers = 1;
  /// Whether to write every point's layers to results-layers.csv.
  bool with_layers = false;
  /// Receives each remark on the state of the work, such as "wrote out/results.csv".
  std::function<void(const std::string&)> note;
};

/// One line that counts the sweep's points, and the shard's share of them.
std::string describe_sweep(const Sweep& sweep, Shard shard);

/// Runs the shard's pending points behind a progress bar, and writes the reports if no point is
/// missing. Returns the summary, or nothing if another shard is the one to print it.
std::string run_sweep(const Sweep& sweep, const SweepJob& job);

}  // namespace tpusim
