// `--mesh auto`.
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

/// Throws InputError if nothing says how many devices there are.
MeshPlans plan_meshes(const Graph& graph, const ChipConfig& chip, const RunOptions& options);

RunOptions with_mesh(RunOptions options, const Mesh& mesh);

/// The Result of the mesh with the most examples a second, among those that fit; else of the
/// smallest.
Result simulate_best_mesh(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
                          const RunObservers& observers);

}  // namespace tpusim
