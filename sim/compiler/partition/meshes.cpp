// Which meshes a graph can run on.
#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <optional>
#include "sim/compiler/partition/partition.h"
#include "sim/config/slices.h"
#include "sim/support/error.h"
#include "sim/support/text.h"

namespace tpusim {

namespace {

constexpr size_t kMaxMeshesSuggested = 8;

std::optional<std::string> tensor_split_error(const Graph& graph, int64_t devices) {
  bool any = devices == 1;
  for (const Tensor& tensor : graph.tensors) {
    if (const std::optional<Divisible>& by = tensor.divisible) {
      any = true;
      if (by->count % devices != 0 && !(by->may_repeat && devices % by->count == 0)) {
        return fmt::format("tp={} does not divide the {} {} of {}", devices, by->count, by->units,
                           quote(tensor.name));
      }
    }
  }
  return any ? std::nullopt
             : std::optional(fmt::format(
                   "tp divides attention and feed-forward layers, and {} has none", graph.name));
}

std::optional<std::string> expert_split_error(const Graph& graph, int64_t devices) {
  bool any = devices == 1;
  for (const Tensor& tensor : graph.tensors) {
    any |= tensor.is_by_expert;
    if (tensor.is_by_expert && tensor.shape[0] % devices != 0) {
      return fmt::format("ep={} does not divide the {} experts of {}", devices, tensor.shape[0],
                         quote(tensor.name));
    }
  }
  return any ? std::nullopt
             : std::optional(
                   fmt::format("ep divides the experts of a mixture, and {} has none", graph.name));
}

[[noreturn]] void refuse_mesh(const std::string& problem, const Graph& graph, int64_t devices) {
  std::vector<std::string> names;
  for (const Mesh& mesh : sensible_meshes(graph, devices)) {
    if (names.size() < kMaxMeshesSuggested) {
      names.push_back(format_mesh(mesh));
    }
  }
  refuse("{}; for {} device{}, give --mesh {}", problem, devices, devices == 1 ? "" : "s",
         fmt::join(names, " or "));
}

/// Checks the mesh of a program that was partitioned before it was read against the options and the
/// chip, and returns it.
Mesh prepartitioned_mesh(const Graph& graph, const Mesh& mesh, const ChipConfig& chip,
                         const CompileOptions& options) {
  const int64_t devices = mesh.devices();
  require(!options.mesh && !options.slices && !options.train &&
              options.replicas.value_or(devices) == devices,
          "{} is already partitioned over {} devices; leave out --mesh, --replicas, --slices and "
          "--train",
          graph.name, devices);
  require(
      slice_devices(chip).value_or(devices) >= devices && chip.hardware.link.dimensions > 0,
      "{} is partitioned over {} devices; give a chip with links, or a slice of at least that many",
      graph.name, devices);
  return mesh;
}

}  // namespace

std::vector<Mesh> sensible_meshes(const Graph& graph, int64_t devices) {
  const bool can_shard = std::ranges::any_of(graph.tensors, is_worth_sharding);
  std::vector<Mesh> meshes;
  for (int64_t tensor = 1; tensor <= devices; ++tensor) {
    if (devices % tensor != 0 || tensor_split_error(graph, tensor)) {
      continue;
    }
    for (int64_t expert = 1; tensor * expert <= devices; ++expert) {
      if (devices % (tensor * expert) == 0 && !expert_split_error(graph, expert)) {
        const Mesh inner = Mesh().with(MeshAxis::Tensor, tensor).with(MeshAxis::Expert, expert);
        const int64_t rest = devices / inner.devices();
        meshes.push_back(inner.with(MeshAxis::Data, rest));
        if (rest > 1 && can_shard) {
          meshes.push_back(inner.with(MeshAxis::Fsdp, rest));
        }
      }
    }
  }
  std::ranges::stable_sort(
      meshes, {}, [](const Mesh& mesh) { return mesh[MeshAxis::Tensor] * mesh[MeshAxis::Expert]; });
  return meshes;
}

std::vector<std::vector<Mesh>> sharding_steps(const Graph& graph, int64_t devices, bool train) {
  using enum MeshAxis;
  const bool can_shard = std::ranges::any_of(graph.tensors, is_worth_sharding);
  // The divisors of `among`, above 1, by which the graph can be sharded along `axis`.
  const auto sizes = [&](MeshAxis axis, int64_t among) {
    std::vector<int64_t> found;
    for (int64_t size = 2; size <= among; ++size) {
      if (among % size == 0 &&
          (axis == Fsdp
               ? can_shard
               : !(axis == Tensor ? tensor_split_error : expert_split_error)(graph, size))) {
        found.push_back(size);
      }
    }
    return found;
  };
  const auto fill = [&](Mesh mesh, MeshAxis axis) {
    const std::vector<int64_t> all = sizes(axis, devices / mesh.devices());
    return all.empty() ? mesh : mesh.with(axis, all.back());
  };
  std::vector<std::vector<Mesh>> steps;
  // In inference, each earlier axis keeps its largest size while the later axes grow.
  Mesh kept;
  for (const MeshAxis axis :
       train ? std::array{Fsdp, Expert, Tensor} : std::array{Tensor, Expert, Fsdp}) {
    steps.emplace_back();
    for (const int64_t size : sizes(axis, devices / kept.devices())) {
      Mesh mesh = kept.with(axis, size);
      if (train && axis != Fsdp) {
        mesh = fill(axis == Tensor ? fill(mesh, Expert) : mesh, Fsdp);
      }
      steps.back().push_back(mesh.with(Data, devices / mesh.devices()));
    }
    kept = train ? kept : fill(kept, axis);
  }
  std::erase_if(steps, [](const std::vector<Mesh>& meshes) { return meshes.empty(); });
  return steps;
}

Mesh choose_mesh(const Graph& graph, const ChipConfig& chip, const CompileOptions& options) {
  const std::optional<int64_t> slice = slice_devices(chip);
  if (graph.mesh) {
    return prepartitioned_mesh(graph, *graph.mesh, chip, options);
  }
  const Mesh mesh = options.mesh.value_or(
      Mesh().with(MeshAxis::Data, options.replicas.value_or(slice.value_or(1))));
  const int64_t devices = mesh.devices();
  const std::string_view flag = options.mesh ? "--mesh" : "--replicas";
  if (slice && *slice != devices) {
    refuse_mesh(fmt::format("{} asks for {} device{}, and {} has {}", flag, devices,
                            devices == 1 ? "" : "s", chip.name, *slice),
                graph, *slice);
  }
  if (options.replicas && *options.replicas != devices) {
    refuse_mesh(fmt::format("--mesh asks for {} devices, and --replicas for {}", devices,
                            *options.replicas),
                graph, *options.replicas);
  }
  if (devices > 1) {
    for (const std::optional<std::string>& error :
         {tensor_split_error(graph, mesh[MeshAxis::Tensor]),
          expert_split_error(graph, mesh[MeshAxis::Expert])}) {
      if (error) {
        refuse_mesh("--mesh: " + *error, graph, devices);
      }
    }
  }
  const LinkSpec& link = chip.hardware.link;
  require(link.dimensions > 0 || devices <= link.replicas_per_chip ||
              (!options.train && devices == mesh[MeshAxis::Data]),
          "{}: the chip has no links to other chips; set link.dimensions, or use one device", flag);
  const Mesh all = mesh.with(MeshAxis::Slices, options.slices.value_or(1));
  require(
      !options.sync_batch_norm || all.replicas() > 1,
      "--sync-batch-norm has no effect on one replica; give --replicas 2 or more, or leave it out");
  return all;
}

}  // namespace tpusim
