// The code of each kind of task, for one core.
#pragma once

#include "sim/compiler/kernels/layer.h"
#include "sim/compiler/lowering/kernel_builder.h"

namespace tpusim {

void lower_stage(const Stage& stage, const Tiling& tiling, KernelBuilder& builder);
void lower_matrix(const MatrixTask& task, const Tiling& tiling, const ChipConfig& chip,
                  KernelBuilder& builder);
void lower_grouped(const MatrixTask& task, const Tiling& tiling, const ChipConfig& chip,
                   KernelBuilder& builder);
void lower_attention(const AttentionTask& task, const Tiling& tiling, const ChipConfig& chip,
                     KernelBuilder& builder);

/// Whether the right input's tile is loaded before the left one's. Loads go in order, so one that
/// waits for an earlier layer's result must not lead.
inline bool loads_rhs_first(const MatrixTask& task) {
  return task.tensors[Side::Lhs].written_by > task.tensors[Side::Rhs].written_by;
}

}  // namespace tpusim
