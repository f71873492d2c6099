// What the chip runs: layers, each shared among cores and cut into steps that fit in VMEM.
#pragma once

#include <string>
#include <vector>

#include "models/memory/room.h"
#include "sim/compiler/kernels/task.h"
#include "sim/compiler/mapping/layer_mapping.h"

namespace tpusim {

/// The loops run in the order group, outer, inner, k. With k innermost, partial sums never leave
/// the chip. A step loads the tiles that it lacks, multiplies one block, and stores finished sums.
struct Tiling {
  AxisValues tile{};
  /// The input whose own loop is the outer one.
  Side outer = Side::Lhs;
  PerSide<Hold> hold;
  /// The arrays compute the transposed product.
  bool swapped = false;
  /// With 2, a step's transfers overlap the work of its neighbours.
  int64_t buffers = 2;
  int64_t steps = 1;
  /// The most VMEM that the tiling's buffers take.
  Room scratch;
  /// A buffer cannot hold even what one fold needs.
  bool is_below_array = false;
  /// The tiler's forecast. It guides the compiler and is never reported.
  double estimated_cycles = 0;
  Demand demand;

  [[nodiscard]] Side inner() const { return outer == Side::Lhs ? Side::Rhs : Side::Lhs; }
};

/// A part of a later layer's input, to be brought into VMEM.
struct Prefetch {
  Stream stream;
  int for_layer = 0;
  Side side = Side::Rhs;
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

struct CoreTask {
  Task task;
  Tiling tiling;
  std::vector<Prefetch> prefetches;
};

/// A fused group, as the Result names it, and all of its work.
struct Layer {
  std::string name;
  std::string op;
  std::vector<std::string> members;
  std::string shapes;
  /// The MACs of one run of the layer. Recomputed MACs do not count as useful.
  int64_t macs = 0;
  Phase phase = Phase::Forward;
  /// How many times the layer runs: once for each accumulated batch, or just once.
  int64_t runs = 1;
  /// The layer's whole task and, after mapping, the share of each core that takes part.
  Task task;
  std::vector<CoreTask> cores;

  /// Tensors that are first copied whole, from HBM to the space in which they then stay.
  std::vector<Stream> preloads;
  /// The tensors that begin to stay on the chip with this layer.
  std::vector<KeptTensor> residents;
  /// The on-chip memory of all tensors that stay on the chip while this layer runs.
  Allocation kept;
  /// The layer's pinned mapping needs all of VMEM.
  bool keeps_nothing = false;
  /// The number of layers that must have finished before this layer's first transfer can start.
  size_t after_layers = 0;

  /// The most VMEM that the buffers of any of its cores take.
  [[nodiscard]] Room scratch() const {
    Room room;
    for (const CoreTask& core : cores) {
      room = most(room, core.tiling.scratch);
    }
    return room;
  }
  /// The first core's loop nest, or null unless the layer is mapped to the arrays.
  [[nodiscard]] const LoopNest* nest() const { return nest_of(cores[0].task); }
  /// The first core's matmul or convolution, or null.
  [[nodiscard]] const MatrixTask* matrix() const { return std::get_if<MatrixTask>(&cores[0].task); }
};

/// Holds on-chip memory from the start of one layer to the end of another.
inline void allocate(std::vector<Layer>& layers, size_t first, size_t last, TensorId tensor,
                     const Allocation& room) {
  layers[first].residents.push_back({tensor, last, room});
  for (size_t at = first; at <= last; ++at) {
    layers[at].kept += room;
  }
}

}  // namespace tpusim
