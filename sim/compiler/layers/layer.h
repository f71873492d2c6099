// A layer at each stage of its compilation. Each stage's type adds that stage's decisions:
//
//   pass     layers     spaces          mapping         prefetch, overlap
//   type     Layer  ->  PlacedLayer ->  MappedLayer ->  ScheduledLayer
#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <vector>

#include "models/memory/room.h"
#include "sim/compiler/tasks/task.h"

namespace tpusim {

/// A fused group, as the Result names it, and all of its work.
struct Layer {
  std::string name;
  std::string op;
  std::vector<std::string> members;
  std::string shapes;
  /// The MACs of one run of the layer: the useful ones, and those that repeat an earlier layer's.
  int64_t macs = 0;
  int64_t recomputed_macs = 0;
  Phase phase = Phase::Forward;
  /// How many times the layer runs: once for each accumulated batch, or just once.
  int64_t runs = 1;
  TaskPtr task;
  /// As ir::Launch::dispatches.
  std::optional<int64_t> dispatches;
};

/// On-chip memory for tensors that outlive a kernel.
struct Allocation {
  /// The same amount in every core's VMEM.
  Room vmem;
  Bytes cmem;

  Allocation& operator+=(const Allocation& other) {
    vmem += other.vmem;
    cmem += other.cmem;
    return *this;
  }
};

/// A tensor, or a prefetched part of one, that stays on the chip up to some later layer.
struct KeptTensor {
  TensorId tensor = -1;
  size_t last_layer = 0;
  Allocation room;
};

/// A layer whose tensors have their memories: HBM, shared memory or VMEM.
struct PlacedLayer : Layer {
  /// Tensors that are first copied whole, from HBM to the space in which they then stay.
  std::vector<Stream> preloads;
  /// The tensors that begin to stay on the chip with this layer.
  std::vector<KeptTensor> residents;
  /// The on-chip memory of all tensors that stay on the chip while this layer runs.
  Allocation kept;
};

/// Holds on-chip memory from the start of one layer to the end of another.
template <std::derived_from<PlacedLayer> AnyLayer>
void allocate(std::vector<AnyLayer>& layers, size_t first, size_t last, TensorId tensor,
              const Allocation& room) {
  layers[first].residents.push_back({tensor, last, room});
  for (size_t at = first; at <= last; ++at) {
    layers[at].kept += room;
  }
}

/// One core's share of a layer.
struct CoreTask {
  TaskPtr task;
  Tiling tiling;
  /// The cores in lockstep that each have such a share.
  int64_t copies = 1;
};

/// A layer that is shared among cores, and cut into steps that fit in VMEM.
struct MappedLayer : PlacedLayer {
  /// The cores that take part. The first has the largest share.
  std::vector<CoreTask> cores;

  [[nodiscard]] int64_t cores_used() const { return std::ssize(cores) * cores[0].copies; }
  /// The most VMEM that the buffers of any of its cores take.
  [[nodiscard]] Room scratch() const {
    Room room;
    for (const CoreTask& core : cores) {
      room = most(room, core.tiling.scratch);
    }
    return room;
  }
  /// The forecast for all the runs of the layer.
  [[nodiscard]] double estimated_cycles() const {
    return cores[0].tiling.estimated_cycles * real(runs);
  }
};

/// A part of a later layer's input, to be brought into VMEM.
struct Prefetch {
  Stream stream;
  size_t for_layer = 0;
  Side side = Side::Rhs;
  /// The bytes of that input that other prefetches bring from before this part.
  Bytes offset;
};

/// The prefetches that one core makes for later layers, and those that it gets from earlier ones.
struct CorePrefetches {
  std::vector<Prefetch> made;
  /// The bytes of each input that are prefetched, as an equal share of every tile.
  PerSide<Bytes> received;
};

/// A layer whose transfers may start before its turn.
struct ScheduledLayer : MappedLayer {
  /// Schedules layer number `index` with nothing ahead of its turn.
  ScheduledLayer(MappedLayer layer, size_t index)
      : MappedLayer(std::move(layer)), prefetches(cores.size()), after_layers(index) {}

  /// One for each of `cores`. A collective has one for each core that prefetches while it runs.
  std::vector<CorePrefetches> prefetches;
  /// The number of layers that must have finished before this layer's first transfer can start.
  size_t after_layers;
};

/// The forecast for mapped layers, one after another.
template <std::derived_from<MappedLayer> AnyLayer>
double estimated_cycles(const std::vector<AnyLayer>& layers) {
  double cycles = 0;
  for (const MappedLayer& layer : layers) {
    cycles += layer.estimated_cycles();
  }
  return cycles;
}

}  // namespace tpusim
