#include "sim/compiler/lowering/lowering.h"

#include <algorithm>
#include <map>

#include "models/base/integer.h"
#include "sim/compiler/lowering/allocator.h"
#include "sim/compiler/lowering/kernel_library.h"

namespace tpusim {
namespace {

/// Gives each layer a launch. Its preloads are a launch before it, so that every core can wait for
/// them. The wait for a collective is a launch too, so that its time goes to the collective's
/// layer.
class ProgramLowering {
 public:
  ProgramLowering(std::span<const ScheduledLayer> layers, const ChipConfig& chip,
                  std::vector<ir::Tensor> tensors)
      : layers_(layers),
        program_{.tensors = std::move(tensors)},
        kernels_(program_, chip),
        cmem_(0, chip.hardware.cmem.capacity) {
    int64_t address = 0;
    for (const Bytes part : chip.hardware.vmem.room().of.values) {
      vmem_.emplace_back(address, part);
      address += part.count();
    }
    for (const ScheduledLayer& layer : layers) {
      program_.rounds = std::max(program_.rounds, layer.runs);
    }
  }

  ir::Program lower() {
    for (size_t at = 0; at < layers_.size(); ++at) {
      await_collectives(at);
      add_layer(at);
    }
    await_collectives(layers_.size());
    number_launches();
    return std::move(program_);
  }

 private:
  [[nodiscard]] const LayerCollective* exchange(size_t layer) const {
    return layer < layers_.size() ? layers_[layer].task->collective() : nullptr;
  }

  /// The number of launches up to the end of the first `layers` layers.
  [[nodiscard]] size_t launches_through(size_t layers) const {
    return layers == 0 ? 0 : main_launches_[layers - 1] + 1;
  }

  ir::Launch& add_launch(size_t layer, size_t after) {
    return program_.launches.emplace_back(ir::Launch{
        .layer = layer, .after = after, .last_round_only = layers_[layer].runs < program_.rounds});
  }

  ir::Addresses allocate_vmem(const Room& room, size_t last_layer) {
    ir::Addresses addresses;
    for (size_t part = 0; part < vmem_.size(); ++part) {
      const ir::Addresses more = vmem_[part].allocate(room.of.values[part], last_layer);
      addresses.insert(addresses.end(), more.begin(), more.end());
    }
    return addresses;
  }

  /// Each residence's `last_launch` holds a layer's index until number_launches().
  std::vector<ir::Residence> allocate_residents(const ScheduledLayer& layer) {
    cmem_.free_before(layer.after_layers);
    for (OnChipAllocator& part : vmem_) {
      part.free_before(layer.after_layers);
    }
    std::vector<ir::Residence> residences;
    for (const auto& [tensor, last_layer, room] : layer.residents) {
      const bool is_in_cmem = room.cmem > Bytes(0);
      kernels_.add_tensor(tensor);
      residences.push_back({static_cast<size_t>(tensor), is_in_cmem,
                            is_in_cmem ? cmem_.allocate(room.cmem, last_layer)
                                       : allocate_vmem(room.vmem, last_layer),
                            last_layer});
    }
    return residences;
  }

  void add_layer(size_t index) {
    const ScheduledLayer& layer = layers_[index];
    program_.layers.push_back(
        {layer.name, layer.op, layer.phase, layer.macs, {}, layer.recomputed_macs});
    const size_t first = program_.launches.size();
    std::vector<ir::Residence> residences = allocate_residents(layer);
    size_t after = launches_through(layer.after_layers);
    if (!layer.preloads.empty()) {
      std::vector<ir::Call>& calls = add_launch(index, after).calls;
      calls.push_back(kernels_.preload(layer.preloads));
      while (calls.size() < layer.cores.size()) {
        calls.push_back(kernels_.idle());
      }
      after = program_.launches.size();
    }
    main_launches_.push_back(program_.launches.size());
    if (const LayerCollective* task = exchange(index)) {
      start_collective(index, *task, after);
      prefetch_during_collective(index);
    } else {
      compute(index, after);
    }
    program_.launches[first].residences = std::move(residences);
  }

  /// The collective's `launch` holds a layer's index until number_launches().
  size_t add_collective(size_t layer) {
    const LayerCollective& task = *exchange(layer);
    ir::NamedCollective named{task.collective, layer};
    named.collective.group = program_.add_group({layers_[layer].op, task.axis});
    for (const TensorId tensor : task.results) {
      kernels_.add_tensor(tensor);
      named.writes.push_back(static_cast<size_t>(tensor));
    }
    program_.collectives.push_back(std::move(named));
    under_way_.emplace(std::min(task.until_layer, layers_.size()), program_.collectives.size() - 1);
    return program_.collectives.size() - 1;
  }

  void start_collective(size_t layer, const LayerCollective& task, size_t after) {
    if (task.parts_with_writer > 0) {
      add_launch(layer, after).calls = {kernels_.idle()};  // The layer before has started it.
      return;
    }
    const size_t written = launches_through(static_cast<size_t>(task.after_layer) + 1);
    add_launch(layer, std::max(after, written)).calls = {kernels_.start(add_collective(layer))};
  }

  void prefetch_during_collective(size_t index) {
    const ScheduledLayer& layer = layers_[index];
    if (!layer.prefetches[0].made.empty()) {
      std::vector<ir::Call>& calls = add_launch(index, program_.launches.size()).calls;
      while (calls.size() < layer.prefetches.size()) {
        calls.push_back(call_of(layer, calls.size(), {}, {}));
      }
    }
  }

  /// Awaits the collectives that layer `before` needs, except those that its own kernel awaits
  /// between two steps.
  void await_collectives(size_t before) {
    for (auto due = under_way_.begin(); due != under_way_.end() && due->first <= before;) {
      const size_t layer = program_.collectives[due->second].launch;
      if (exchange(layer)->parts_with_reader > 0) {
        ++due;
        continue;
      }
      add_launch(layer, 0).calls = {kernels_.await(due->second)};
      due = under_way_.erase(due);
    }
  }

  /// The collectives that overlap a matmul, and the first core's steps that start or await them.
  std::pair<std::vector<size_t>, std::vector<OverlappedWork::Collective>> collectives_within(
      size_t layer) {
    const int64_t steps = layers_[layer].cores[0].tiling.steps;
    std::vector<size_t> collectives;
    std::vector<OverlappedWork::Collective> uses;
    for (auto [gather, end] = under_way_.equal_range(layer); gather != end; ++gather) {
      const int64_t parts =
          exchange(program_.collectives[gather->second].launch)->parts_with_reader;
      collectives.push_back(gather->second);
      uses.push_back({mul_div(steps, parts - 1, parts), /*is_start=*/false});
    }
    under_way_.erase(layer);
    if (const LayerCollective* scatter = exchange(layer + 1);
        scatter != nullptr && scatter->parts_with_writer > 0) {
      collectives.push_back(add_collective(layer + 1));
      uses.push_back(
          {std::min(steps - 1, ceil_div(steps, scatter->parts_with_writer)), /*is_start=*/true});
    }
    return {std::move(collectives), std::move(uses)};
  }

  /// Cuts a prefetch down to what the reader's tiles leave out.
  [[nodiscard]] Stream used_part(const Prefetch& prefetch, size_t core) const {
    const ScheduledLayer& reader = layers_[prefetch.for_layer];
    const auto& [task, tiling, copies] = reader.cores[core];
    const Bytes used = task->prefetched_in_tiles(tiling, prefetch.side,
                                                 reader.prefetches[core].received[prefetch.side]);
    Stream part = prefetch.stream;
    part.bytes = std::min(part.bytes, used - prefetch.offset);
    return part;
  }

  /// Each argument's `for_launch` holds a layer's index until number_launches().
  ir::Call call_of(const ScheduledLayer& layer, size_t core, const Room& scratch,
                   std::vector<OverlappedWork::Collective> collectives) {
    std::vector<Stream> streams;
    std::vector<size_t> readers;
    for (const Prefetch& prefetch : layer.prefetches[core].made) {
      if (const Stream part = used_part(prefetch, core); part.bytes > Bytes(0)) {
        streams.push_back(part);
        readers.push_back(prefetch.for_layer);
      }
    }
    ir::Call call = kernels_.compute(layer, core, scratch, streams, std::move(collectives));
    for (size_t at = 0; at < readers.size(); ++at) {
      call.arguments[call.arguments.size() - readers.size() + at].for_launch = readers[at];
    }
    return call;
  }

  void compute(size_t index, size_t after) {
    const ScheduledLayer& layer = layers_[index];
    const Room scratch = layer.scratch();
    auto [collectives, uses] = collectives_within(index);
    ir::Launch& launch = add_launch(index, after);
    launch.scratch = allocate_vmem(scratch, index);
    launch.dispatches = layer.dispatches;
    launch.calls.push_back(call_of(layer, 0, scratch, std::move(uses)));
    launch.calls[0].collectives = std::move(collectives);
    for (size_t core = 1; core < layer.cores.size(); ++core) {
      launch.calls.push_back(call_of(layer, core, scratch, {}));
    }
  }

  /// Turns the references to later layers into references to their launches.
  void number_launches() {
    for (ir::NamedCollective& named : program_.collectives) {
      named.launch = main_launches_[named.launch];
    }
    for (ir::Launch& launch : program_.launches) {
      for (ir::Residence& residence : launch.residences) {
        residence.last_launch = main_launches_[residence.last_launch];
      }
      for (ir::Call& call : launch.calls) {
        for (ir::Argument& argument : call.arguments) {
          if (argument.for_launch) {
            argument.for_launch = main_launches_[*argument.for_launch];
          }
        }
      }
    }
  }

  std::span<const ScheduledLayer> layers_;
  ir::Program program_;
  KernelLibrary kernels_;
  /// One for each part of a divided VMEM.
  std::vector<OnChipAllocator> vmem_;
  OnChipAllocator cmem_;
  /// For each layer so far, the launch that does its work.
  std::vector<size_t> main_launches_;
  /// The collectives that have not been awaited, by the first layer that needs them.
  std::multimap<size_t, size_t> under_way_;
};

}  // namespace

ir::Program lower(std::span<const ScheduledLayer> layers, const ChipConfig& chip,
                  std::vector<ir::Tensor> tensors) {
  return ProgramLowering(layers, chip, std::move(tensors)).lower();
}

std::vector<ir::Tensor> program_tensors(const Graph& graph, const Placements& placements) {
  std::vector<ir::Tensor> tensors;
  tensors.reserve(graph.tensors.size());
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Placement& placement = placements[id];
    tensors.push_back({graph.tensor(id).name, placement.address, placement.bytes,
                       placement.is_given, placement.cache >= 0});
  }
  return tensors;
}

}  // namespace tpusim
