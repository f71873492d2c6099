// The code of a plain matmul or convolution. A grouped matmul runs it once for each visit.
#pragma once

#include "sim/compiler/matmul/fused_matmul.h"
#include "sim/compiler/tasks/kernel_builder.h"
#include "sim/compiler/tasks/tiling.h"

namespace tpusim {

/// A visit (one expert's run of rows) begins before the previous visit has ended, and the stages of
/// a short visit may take more VMEM per step. A grouped matmul therefore reserves this multiple of
/// the scratch space of its longest visit.
inline constexpr int64_t kVisitsAtOnce = 3;

inline constexpr PerSide<std::string_view> kRingNames{{"lhs", "rhs", "sums"}};

/// How many tiles a matmul has, and how many it brings into each of its rings.
struct TileCounts {
  TileCounts(const FusedMatmul& matmul, const Tiling& tiling);

  int64_t steps = 1;
  PerRole<int64_t> of_role{{1, 1, 1, 1}};
  PerSide<int64_t> of_tensor;
  PerSide<int64_t> fills;
  /// The tiles that are in use at once.
  PerSide<int64_t> held{{1, 1, 1}};
};

/// The VMEM and the semaphores of a matmul.
struct MatrixRings {
  /// For a grouped matmul, `matmul` is the longest visit, and `of_visits` has the largest pieces of
  /// any visit's stages. The rings then also have room for the start of the next visit.
  MatrixRings(const FusedMatmul& matmul, const Tiling& tiling, KernelBuilder& builder,
              const std::optional<PerSide<PieceBytes>>& of_visits = {});

  SemaphoreId inputs_free;
  SemaphoreId sums_free;
  PerSide<SlotRing> tiles;
  PerSide<StageRings> stages;
  /// Where tiles are finer than the layout's, a few loads bring a whole input, and its ring has
  /// room for only those. Each visit then takes this many slots, so that its loads replace those of
  /// an earlier visit. Otherwise 0.
  PerSide<int64_t> slots_of_visit;
};

/// The work that was done before a matmul starts.
struct EarlierWork {
  /// The bytes of each input that earlier layers have prefetched.
  PerSide<Bytes> prefetched;
  /// The earlier visits of a grouped matmul, the steps that they have run, and the slots that they
  /// have filled.
  Affine visits;
  Affine steps;
  PerSide<Affine> fills;
};

void lower_tiles(const FusedMatmul& matmul, const Tiling& tiling, const ChipConfig& chip,
                 const MatrixRings& rings, EarlierWork before, KernelBuilder& builder);

}  // namespace tpusim
