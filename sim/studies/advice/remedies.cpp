// What would make a model fit.
#include <fmt/format.h>
#include <optional>
#include "sim/compiler/partition/partition.h"
#include "sim/config/slices.h"
#include "sim/studies/advice/change.h"
#include "sim/support/error.h"
#include "sim/workload/workload.h"

namespace tpusim {

namespace {

/// Changes of one kind, from the least.
using Ladder = std::vector<Change>;

/// A run that leaves recomputation open has tried it already.
Ladder recomputation(const CompileOptions& options) {
  Ladder ladder;
  if (!options.remat.value_or(!options.checkpoint)) {
    ladder.push_back({"recomputation", {{"remat", "true"}}});
  }
  for (const Checkpoint policy : {Checkpoint::Minimal, Checkpoint::Full}) {
    if (options.checkpoint && *options.checkpoint < policy) {
      ladder.push_back({"recomputation", {{"checkpoint", std::string(kCheckpointNames[policy])}}});
    }
  }
  return ladder;
}

Ladder smaller_batches(int64_t batch) {
  Ladder ladder;
  while ((batch /= 2) > 0) {
    ladder.push_back({"a smaller batch", {{"batch", std::to_string(batch)}}});
  }
  return ladder;
}

Ladder narrower_weights(const CompileOptions& options) {
  Ladder ladder;
  for (const Storage storage : {Storage::Int8, Storage::Int4}) {
    if (options.weights.value_or(Storage::BFloat16) < storage) {
      ladder.push_back({"narrower weights", {{"weights", std::string(kStorageNames[storage])}}});
    }
  }
  return ladder;
}

/// Training shards the state, and inference the layers, where they can be divided.
Ladder more_chips(const Result& result, const ChipConfig& chip) {
  constexpr int64_t kMostDevices = 4096;
  const LinkSpec& link = chip.hardware.link;
  const std::vector<MeshAxis> axes = result.training
                                         ? std::vector{MeshAxis::Fsdp, MeshAxis::Tensor}
                                         : std::vector{MeshAxis::Tensor, MeshAxis::Fsdp};
  const Mesh& own = result.mesh;
  Ladder ladder;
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
      ladder.push_back(std::move(change));
    }
  }
  return ladder;
}

/// Nothing if the workload or the chip cannot have the change.
std::optional<bool> fits(const Change& change, ChipConfig chip, RunOptions options) {
  try {
    change.apply(chip, options);
    return plan_only(load_workload(options.workload, options.shapes), chip, options).fits;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Change both(Change first, const Change& second) {
  first.name = first.name.empty() ? second.name : "several together";
  first.settings.insert(first.settings.end(), second.settings.begin(), second.settings.end());
  return first;
}

}  // namespace

std::vector<Change> find_remedies(const Result& result, const ChipConfig& chip,
                                  const RunOptions& options) {
  const Ladder flash = options.compile.attention == AttentionKernel::Eager
                           ? Ladder{{"flash attention", {{"attention", "flash"}}}}
                           : Ladder();
  const std::vector<Ladder> ladders{flash, recomputation(options.compile),
                                    smaller_batches(result.batch),
                                    narrower_weights(options.compile), more_chips(result, chip)};
  std::vector<Change> remedies;
  for (const Ladder& ladder : ladders) {
    const auto least = std::ranges::find_if(
        ladder, [&](const Change& change) { return fits(change, chip, options) == true; });
    if (least != ladder.end()) {
      remedies.push_back(*least);
    }
  }
  Change together;
  for (size_t kind = 0; remedies.empty() && kind < ladders.size(); ++kind) {
    const Change before = together;
    for (const Change& change : ladders[kind]) {
      const std::optional<bool> does_fit = fits(both(before, change), chip, options);
      together = does_fit ? both(before, change) : together;
      if (does_fit == true) {
        return {together};
      }
    }
  }
  return remedies;
}

}  // namespace tpusim
