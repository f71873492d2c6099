// Finds the largest batch that fits in HBM, and the tensors that fill it.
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
  /// The device mesh, which is set if the chip is a slice or `--mesh` is given. Under `--mesh auto`
  /// it is the mesh that needs the least memory.
  std::optional<Mesh> mesh;
  /// The largest batch that fits: 0 if none does, and not set if memory sets no limit.
  std::optional<int64_t> max_batch;
  /// The largest batch under `--remat`, and the fraction by which recomputation lengthens a step at
  /// that batch.
  std::optional<int64_t> max_batch_with_remat;
  std::optional<double> remat_time_cost;
  /// Whether `max_batch` and `max_batch_with_remat` fit only with flash attention, where the user
  /// did not choose the attention.
  bool flash = false;
  bool flash_with_remat = false;
  bool training = false;
  /// Whether the workload's batch cannot be changed. `max_batch` is then that batch or 0.
  bool fixed_batch = false;
  /// The batch that `memory` describes: the options' batch if one is given, else the largest that
  /// fits, else the smallest that was tried.
  int64_t batch = 1;
  MemoryResult memory;
  std::vector<std::string> warnings;
};

/// Finds the largest batch by planning memory at a few batches. The only simulations are those that
/// measure the time that recomputation adds. Throws InputError.
Fit find_fit(const ChipConfig& chip, RunOptions options);

/// The largest batch that the devices and the host have room for and that an epoch fills, without
/// recomputation if any batch fits so. It is 1 if no batch fits. Throws InputError.
int64_t largest_runnable_batch(const ChipConfig& chip, RunOptions options);

/// Simulates the batch that `options` gives, since the largest batch may take long to simulate. The
/// Result carries the fit's memory and warnings.
Result simulate_fit(const Fit& fit, const ChipConfig& chip, const RunOptions& options,
                    const std::function<void(double)>& progress = {});

/// The largest batch, the peak by category and the largest tensors, in 80 columns.
std::string format_fit(const Fit& fit);

/// The keys that `fit` adds to the JSON of a Result.
std::vector<Setting> fit_figures(const Fit& fit);

}  // namespace tpusim
