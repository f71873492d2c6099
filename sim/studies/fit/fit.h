// The largest batch that fits in HBM, and what fills it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/driver/run_options.h"
#include "sim/result/result.h"

namespace tpusim {

struct Fit {
  std::string workload_name;
  std::string chip_name;
  std::string memory_name;
  /// The precision and the optimizer, where they were given or chosen.
  std::string recipe;
  /// Set on a slice, or if `--mesh` is. Under `auto` it is the one that needs least.
  std::optional<Mesh> mesh;
  /// 0 if none fits. Not set if memory sets no limit.
  std::optional<int64_t> max_batch;
  /// The same under `--remat`, and the part by which that lengthens a step of that batch.
  std::optional<int64_t> max_batch_with_remat;
  std::optional<double> remat_time_cost;
  /// Attention was left open, and that batch fits only with flash attention.
  bool flash = false;
  bool flash_with_remat = false;
  bool training = false;
  /// The workload has only one batch, so `max_batch` is that or 0.
  bool fixed_batch = false;
  /// Of `memory`: the options' batch, else the largest, else the least that was tried.
  int64_t batch = 1;
  MemoryResult memory;
  std::vector<std::string> warnings;
};

/// Plans memory at a few batches, and simulates only what recomputation costs. Throws InputError.
Fit find_fit(const ChipConfig& chip, RunOptions options);

/// Simulates the options' own batch, since the largest may take long, and gives the Result the
/// fit's memory and warnings.
Result simulate_fit(const Fit& fit, const ChipConfig& chip, const RunOptions& options,
                    const std::function<void(double)>& progress = {});

/// The largest batch, the peak by category and the largest tensors, in 80 columns.
std::string format_fit(const Fit& fit);

/// The keys that `fit` adds to the JSON of a Result.
std::vector<Setting> fit_figures(const Fit& fit);

}  // namespace tpusim
