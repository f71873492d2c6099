// Finds the changes that would make a model fit in memory.
#include <fmt/format.h>
#include <optional>
#include "sim/compiler/partition/partition.h"
#include "sim/config/slices.h"
#include "sim/studies/advice/change.h"
#include "sim/support/error.h"
#include "sim/workload/workload.h"

namespace tpusim {

namespace {

/// The changes of one kind, from the smallest to the largest.
using ChangesBySize = std::vector<Change>;

/// Recomputation is proposed only if the options ruled it out, since otherwise the run has already
/// tried it.
ChangesBySize recomputation(const Result& result, const CompileOptions& options) {
  ChangesBySize changes;
  if (!options.remat.value_or(!options.checkpoint) ||
      std::ranges::count(result.chosen, "no-remat", &Setting::key) > 0) {
    changes.push_back({"recomputation", {{"remat", "true"}}});
  }
  for (const Checkpoint policy : {Checkpoint::Minimal, Checkpoint::Full}) {
    if (options.checkpoint && *options.checkpoint < policy) {
      changes.push_back({"recomputation", {{"checkpoint", std::string(kCheckpointNames[policy])}}});
    }
  }
  return changes;
}

ChangesBySize offloading(const Result& result) {
  ChangesBySize changes;
  for (const char* what : {"activations", "optimizer", "activations,optimizer"}) {
    changes.push_back({"offloading to the host", {{"offload", what}}});
  }
  return result.training ? changes : ChangesBySize();
}

ChangesBySize smaller_batches(int64_t batch) {
  ChangesBySize changes;
  while ((batch /= 2) > 0) {
    changes.push_back({"a smaller batch", {{"batch", std::to_string(batch)}}});
  }
  return changes;
}

ChangesBySize narrower_weights(const CompileOptions& options) {
  ChangesBySize changes;
  for (const Storage storage : {Storage::Int8, Storage::Int4}) {
    if (options.weights.value_or(Storage::BFloat16) < storage) {
      changes.push_back({"narrower weights", {{"weights", std::string(kStorageNames[storage])}}});
    }
  }
  return changes;
}

/// Larger or more sharded meshes. Training tries `fsdp` first, which shards the state; inference
/// tries `tp` first, which splits the layers that can be divided.
ChangesBySize more_chips(const Result& result, const ChipConfig& chip) {
  constexpr int64_t kMostDevices = 4096;
  const LinkSpec& link = chip.hardware.link;
  const std::vector<MeshAxis> axes = result.training
                                         ? std::vector{MeshAxis::Fsdp, MeshAxis::Tensor}
                                         : std::vector{MeshAxis::Tensor, MeshAxis::Fsdp};
  const Mesh& own = result.mesh;
  ChangesBySize changes;
  for (const MeshAxis axis : axes) {
    for (int64_t times = 1; own.slice_devices() * times <= kMostDevices; times *= 2) {
      const Mesh mesh =
          own.with(MeshAxis::Data, 1).with(axis, own[axis] * own[MeshAxis::Data] * times);
      const int64_t devices = mesh.slice_devices();
      Change change{times == 1 ? "sharding" : fmt::format("more chips: {} devices", devices),
                    {{"mesh", format_mesh(mesh)}}};
      if (times > 1 && !chip.slice.empty()) {
        change.settings.emplace_back(
            "link.slice",
            fmt::to_string(fmt::join(torus_sides(devices / link.replicas_per_chip, link), "x")));
      }
      if (times > 1 && std::ranges::count(result.options, "replicas", &Setting::key) > 0) {
        change.settings.emplace_back("replicas", std::to_string(devices));
      }
      changes.push_back(std::move(change));
    }
  }
  return changes;
}

/// Whether the run fits with the change. Returns nothing if the workload or the chip refuses it.
std::optional<bool> fits(const Change& change, ChipConfig chip, RunOptions options) {
  try {
    change.apply(chip, options);
    const MemoryResult memory =
        plan_only(load_workload(options.workload, options.shapes), chip, options);
    return memory.fits &&
           (memory.host.value().offloaded_bytes() == Bytes(0) || !memory.host_runs_out());
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Change combined(Change first, const Change& second) {
  first.name = first.name.empty() ? second.name : "several together";
  first.settings.insert(first.settings.end(), second.settings.begin(), second.settings.end());
  return first;
}

}  // namespace

std::vector<Change> find_remedies(const Result& result, const ChipConfig& chip,
                                  const RunOptions& options) {
  const ChangesBySize flash = options.compile.attention == AttentionKernel::Eager
                                  ? ChangesBySize{{"flash attention", {{"attention", "flash"}}}}
                                  : ChangesBySize();
  const std::vector<ChangesBySize> kinds{flash,
                                         recomputation(result, options.compile),
                                         offloading(result),
                                         smaller_batches(result.batch),
                                         narrower_weights(options.compile),
                                         more_chips(result, chip)};
  std::vector<Change> remedies;
  for (const ChangesBySize& changes : kinds) {
    const auto least = std::ranges::find_if(
        changes, [&](const Change& change) { return fits(change, chip, options) == true; });
    if (least != changes.end()) {
      remedies.push_back(*least);
    }
  }
  Change together;
  for (size_t kind = 0; remedies.empty() && kind < kinds.size(); ++kind) {
    const Change before = together;
    for (const Change& change : kinds[kind]) {
      const std::optional<bool> does_fit = fits(combined(before, change), chip, options);
      together = does_fit ? combined(before, change) : together;
      if (does_fit == true) {
        return {together};
      }
    }
  }
  return remedies;
}

}  // namespace tpusim
