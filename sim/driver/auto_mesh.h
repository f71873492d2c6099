// Implements `--mesh auto`, which simulates the meshes that fit in HBM and keeps the fastest.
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

/// The Result of the mesh with the most examples per second, among the meshes that fit in HBM. If
/// none fits, the Result of the mesh that needs the least HBM.
Result simulate_best_mesh(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
                          const RunObservers& observers);

}  // namespace tpusim
