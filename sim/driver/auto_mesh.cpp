#include "sim/driver/auto_mesh.h"

#include <algorithm>
#include <optional>
#include <utility>
#include "sim/compiler/partition/partition.h"
#include "sim/config/slices.h"
#include "sim/support/error.h"

namespace tpusim {

RunOptions with_mesh(RunOptions options, const Mesh& mesh) {
  options.compile.mesh = mesh.with(MeshAxis::Slices, 1);
  options.compile.auto_mesh = false;
  return options;
}

MeshPlans plan_meshes(const Graph& graph, const ChipConfig& chip, const RunOptions& options) {
  const int64_t devices = slice_devices(chip).value_or(options.compile.replicas.value_or(0));
  require(
      devices > 0,
      "--mesh auto needs a number of devices; name a slice, as in -c v5e-16, or give --replicas N");
  MeshPlans plans;
  std::optional<Bytes> least;
  for (const Mesh& mesh : sensible_meshes(graph, devices)) {
    const MemoryResult memory = plan_only(graph, chip, with_mesh(options, mesh));
    if (memory.fits) {
      plans.fitting.push_back(mesh);
    }
    if (!least || memory.least_bytes < *least) {
      least = memory.least_bytes;
      plans.smallest = mesh;
    }
  }
  return plans;
}

Result simulate_best_mesh(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
                          const RunObservers& observers) {
  const MeshPlans plans = plan_meshes(graph, chip, options);
  // Meshes are ranked with the timed array model, since the PE grid models take longer to give the
  // same cycles.
  ChipConfig timed = chip;
  timed.hardware.mxu.model = MxuModel::Timed;
  std::vector<MeshResult> ranking;
  for (const Mesh& mesh : plans.fitting) {
    if (observers.progress && !chip.hardware.is_detailed()) {
      observers.progress(real(std::ssize(ranking)) / real(std::ssize(plans.fitting) + 1));
    }
    RunOptions trial = with_mesh(options, mesh);
    trial.takes_account = false;
    trial.simulation = {};
    ranking.push_back(simulate(graph, timed, trial).on_all_devices());
  }
  std::ranges::stable_sort(ranking, std::greater(), &MeshResult::examples_per_second);
  RunObservers of_best = observers;
  if (!chip.hardware.is_detailed()) {
    of_best.progress = {};
  }
  Result result = simulate(
      graph, chip, with_mesh(options, ranking.empty() ? plans.smallest : ranking[0].mesh), of_best);
  result.meshes = std::move(ranking);
  return result;
}

}  // namespace tpusim
