// Implements `--mesh auto` and `--global-batch`, which simulate the likeliest ways to run one job
// and keep the fastest.
#pragma once

#include <vector>
#include "sim/driver/simulate.h"

namespace tpusim {

/// Which of the sensible meshes for the chip's slice, or for `--replicas` devices, fit in HBM.
struct MeshPlans {
  std::vector<Mesh> fitting;
  /// The mesh that needs the least HBM per device.
  Mesh smallest;
};

/// Throws InputError if neither the chip's slice nor `--replicas` gives the number of devices.
MeshPlans plan_meshes(const Graph& graph, const ChipConfig& chip, const RunOptions& options);

RunOptions with_mesh(RunOptions options, const Mesh& mesh);

/// Whether the options leave the mesh, or the batch of one replica, to simulate_best_plan().
bool leaves_plan_open(const RunOptions& options);

/// The Result of the fastest mesh and recipe that fit. If none fits, the Result of those that need
/// the least HBM.
Result simulate_best_plan(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
                          const RunObservers& observers);

/// The options with the mesh and the recipe that simulate_best_plan() chose for `result`.
RunOptions with_plan(RunOptions options, const Result& result);

}  // namespace tpusim
