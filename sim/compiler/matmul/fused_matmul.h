// A matmul or convolution with its fused vector work, as plain and grouped matmuls share it.
#pragma once

#include "sim/compiler/nests/loop_nest.h"
#include "sim/compiler/tasks/stage.h"
#include "sim/compiler/tasks/task_source.h"

namespace tpusim {

struct FusedMatmul {
  LoopNest nest;
  /// Where the nest's operands lie.
  PerSide<Stream> tensors;
  /// What each input goes through on its way to the arrays, and the result on its way out.
  PerSide<Stage> stages;
  /// The real operands and result of a plain matmul, if they are to be computed.
  BlockValues values;
  /// The input is the same for all cores among which the matmul is cut.
  PerSide<bool> is_shared{};

  [[nodiscard]] bool copies(Side side) const {
    return nest.operands[side].is_stored && tensors[side].is_copied();
  }
  /// The buffer that holds this operand's tiles, where VMEM is divided into buffers.
  [[nodiscard]] Payload buffer(Side side) const {
    return side == Side::Out ? Payload::WriteBack : tensors[side].payload;
  }
  /// The arrays read the input where it lies, so its tiles need no buffer.
  [[nodiscard]] bool reads_in_place(Side input) const {
    return !tensors[input].is_copied() && stages[input].work.empty();
  }
  /// Whether the right input's tile is loaded before the left one's. Loads go in order, so the load
  /// that waits for the more recent result goes second.
  [[nodiscard]] bool loads_rhs_first() const {
    return tensors[Side::Lhs].written_by > tensors[Side::Rhs].written_by;
  }
  /// Whether the matmuls are equal, apart from where their tensors lie within a memory.
  [[nodiscard]] bool same_work(const FusedMatmul& other) const;
  /// Keeps only the iterations from `from` to `to` of one loop.
  void narrow(size_t axis, int64_t from, int64_t to);
  /// Keeps only the first `size` iterations of one loop, which stand for those of all cores.
  void keep_first(size_t axis, int64_t size);
};

/// The matmul or convolution of the source's group.
FusedMatmul fuse_matmul(const TaskSource& source);

}  // namespace tpusim
