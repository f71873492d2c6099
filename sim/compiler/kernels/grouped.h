// A grouped matmul, as one plain matmul after another.
#pragma once

#include <vector>
#include "sim/compiler/kernels/layer.h"

namespace tpusim {

/// A visit (one expert's run of rows) begins before the previous visit has ended, and the stages of
/// a short visit may take more VMEM per step. A grouped matmul therefore reserves this multiple of
/// the scratch space of its longest visit.
inline constexpr int64_t kVisitsAtOnce = 3;

/// Splits a grouped matmul's rows into visits. An expert without rows has no visit, so its weights
/// are not read. With `tile_rows` above 0, all rows are cut into tiles of that size, and an expert
/// has one visit for each tile that holds some of its rows.
std::vector<Visit> plan_visits(const std::vector<int64_t>& expert_rows, int64_t tile_rows);

MatrixTask visit_task(const MatrixTask& grouped, const Visit& visit);

/// The longest visit, for which the tiling is chosen.
const Visit& longest_visit(const MatrixTask& grouped);

/// The tiling of `visit`: the longest visit's tiling, cut down to this visit's size and step count.
Tiling visit_tiling(const MatrixTask& grouped, Tiling tiling, const Visit& visit);

}  // namespace tpusim
