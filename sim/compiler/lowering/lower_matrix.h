// The code of a plain matmul or convolution, of which a grouped matmul has one for each visit.
#pragma once

#include "sim/compiler/lowering/lower_tasks.h"

namespace tpusim {

inline constexpr PerSide<std::string_view> kRingNames{{"lhs", "rhs", "sums"}};

/// How many tiles a matmul has, and how many it brings into each of its rings.
struct TileCounts {
  TileCounts(const MatrixTask& task, const Tiling& tiling);

  int64_t steps = 1;
  PerRole<int64_t> of_role{{1, 1, 1, 1}};
  PerSide<int64_t> of_tensor;
  PerSide<int64_t> fills;
  /// The tiles that are in use at once.
  PerSide<int64_t> held{{1, 1, 1}};
};

/// The VMEM and the semaphores of a matmul.
struct MatrixRings {
  /// For a grouped matmul, `task` is the longest visit, and `of_visits` has the largest pieces of
  /// any visit's stages. The rings then also have room for the start of the next visit.
  MatrixRings(const MatrixTask& task, const Tiling& tiling, KernelBuilder& builder,
              const std::optional<PerSide<PieceBytes>>& of_visits = {});

  SemaphoreId inputs_free;
  SemaphoreId sums_free;
  PerSide<SlotRing> tiles;
  PerSide<StageRings> stages;
};

/// What the earlier visits of a grouped matmul have done.
struct VisitsBefore {
  Affine steps;
  PerSide<Affine> fills;
};

void lower_tiles(const MatrixTask& task, const Tiling& tiling, const ChipConfig& chip,
                 const MatrixRings& rings, VisitsBefore before, KernelBuilder& builder);

}  // namespace tpusim
