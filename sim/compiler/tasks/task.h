// The interface of a kind of kernel. A task is a layer's whole work, or one core's share of it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/compiler/nests/cuts.h"
#include "sim/compiler/tasks/kernel_builder.h"
#include "sim/compiler/tasks/stage.h"
#include "sim/compiler/tasks/tiling.h"

namespace tpusim {

/// A collective, and its place among the layers.
struct LayerCollective {
  Collective collective;
  /// The last layer that writes the data to send, or -1.
  int after_layer = -1;
  /// The first layer that starts only after the collective has ended.
  size_t until_layer = 0;
  /// A collective matmul (Wang et al., ASPLOS 2023) works on one device's part while the next part
  /// is in transit. The layer that reads an all-gather waits for it only before the last of
  /// `parts_with_reader` parts. A reduce-scatter starts when the layer that writes its input has
  /// done the first of `parts_with_writer` parts. Each is 0 without such overlap.
  int64_t parts_with_reader = 0;
  int64_t parts_with_writer = 0;
  /// The tensors that hold the collective's result.
  std::vector<TensorId> results;
  /// The mesh axes along which the devices take part, such as "dp+fsdp".
  std::string axis;
};

/// An input that a task copies tile by tile, and of which earlier layers may bring a part.
struct TiledInput {
  Stream stream;
  /// The bytes of the stream's tensor that the task's tiles cover.
  Bytes bytes;
};

/// The block that the arrays run for a whole tile.
struct TileBlock {
  MatrixBlock block;
  int64_t groups_per_fold = 1;
};

class Task;
using TaskPtr = std::shared_ptr<const Task>;

/// A new kind implements the first group of functions. The defaults of the others suit work that
/// has no loop nest and that no other layer helps with.
class Task {
 public:
  using StreamVisitor = std::function<void(const Stream&)>;
  using StreamEditor = std::function<void(Stream&)>;

  virtual ~Task() = default;

  [[nodiscard]] virtual std::shared_ptr<Task> clone() const = 0;
  /// Whether the two tasks would get the same tilings and the same code, wherever their tensors lie
  /// within a memory.
  [[nodiscard]] virtual bool same_work(const Task& other) const = 0;
  /// A hash of what same_work() compares beside the loops and the streams, if that differs between
  /// the repeats of a layer.
  [[nodiscard]] virtual size_t hash_routing() const { return 0; }
  /// Visits each stream that the task's code moves or uses.
  virtual void visit_streams(const StreamVisitor& visit) const = 0;
  /// Visits the same streams, and those of the alternative on the vector unit.
  virtual void edit_streams(const StreamEditor& edit) = 0;
  /// Keeps only part `index` of a cut that cuts() gave.
  virtual void narrow(const Cut& cut, int64_t index) = 0;
  /// Keeps only the first part of a cut for cores in lockstep, which stands for all parts.
  virtual void narrow_to_grid(const Cut& /*cut*/) {}
  virtual void search_tilings(const TilingSearch& search) const = 0;
  /// Writes one core's code. `prefetched` is the bytes of each input that earlier layers bring.
  virtual void lower(const Tiling& tiling, const PerSide<Bytes>& prefetched, const ChipConfig& chip,
                     KernelBuilder& builder) const = 0;

  // The unit that runs the task. With neither loops nor a collective, it is the vector unit.

  /// The loop nest of a task that runs on the arrays, or null.
  [[nodiscard]] virtual const LoopNest* loops() const { return nullptr; }
  /// The collective of a task that runs on the links, or null.
  [[nodiscard]] virtual const LayerCollective* collective() const { return nullptr; }
  /// The same work without the arrays, or null if the task has no such alternative.
  [[nodiscard]] virtual TaskPtr on_vector_unit() const { return nullptr; }

  // Mapping and scheduling.

  /// The ways to share the task among at most `cores` cores: by default, along each of its loops.
  [[nodiscard]] virtual std::vector<Cut> cuts(int64_t cores) const;
  /// An upper bound on the VMEM that any tiling of the task takes.
  [[nodiscard]] virtual Room ample_scratch(const VmemSpec& vmem) const { return vmem.room(); }
  [[nodiscard]] virtual std::optional<TiledInput> prefetchable(Side /*input*/) const { return {}; }
  /// How many of an input's `prefetched` bytes the tiles leave out of their own copies.
  [[nodiscard]] virtual Bytes prefetched_in_tiles(const Tiling& /*tiling*/, Side /*input*/,
                                                  Bytes prefetched) const {
    return prefetched;
  }
  /// The real operands and result, if they are to be computed.
  [[nodiscard]] virtual BlockValues values() const { return {}; }

  // Reports.

  /// A tiling as text, such as "16 steps, single-buffered".
  [[nodiscard]] virtual std::string describe(const Tiling& tiling) const;
  /// A tiling as the user pins it, without the sizes of its tile.
  [[nodiscard]] virtual CoreMapping mapping_of(const Tiling& tiling) const {
    return {.buffers = tiling.buffers};
  }
  [[nodiscard]] virtual std::optional<TileBlock> tile_block(const Tiling& /*tiling*/,
                                                            const ChipConfig& /*chip*/) const {
    return {};
  }
  /// If the tiling cuts the arrays' folds short: a pin that would keep them whole.
  [[nodiscard]] virtual std::optional<TilingPin> whole_folds(const Tiling& /*tiling*/,
                                                             const MxuSpec& /*mxu*/) const {
    return {};
  }
};

/// The possible cuts of a task, from the most parts down to one. More cores only add cuts to the
/// list, so more cores need never be slower.
std::vector<Cut> possible_cuts(const Task& task, const ChipSpec& chip);

TaskPtr part_of(const TaskPtr& task, const Cut& cut, int64_t index);

/// A hash that is cheap to compute, and equal for the repeats of a layer in a network.
size_t hash_work(const Task& task);

}  // namespace tpusim
