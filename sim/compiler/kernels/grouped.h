// A grouped matmul, as one plain matmul after another.
#pragma once

#include <vector>
#include "sim/compiler/kernels/layer.h"

namespace tpusim {

/// One visit begins before the last has ended, and the stages of a short visit may take more VMEM
/// a step. So a grouped matmul has so many times the scratch of its longest visit.
inline constexpr int64_t kVisitsAtOnce = 3;

/// An expert without rows has no visit, so its weights are not read. With `tile_rows` above 0, an
/// expert has a visit for each such tile of all the rows that it has a part of.
std::vector<Visit> plan_visits(const std::vector<int64_t>& expert_rows, int64_t tile_rows);

MatrixTask visit_task(const MatrixTask& grouped, const Visit& visit);

/// The one that the tiling is chosen for.
const Visit& longest_visit(const MatrixTask& grouped);

/// That of the longest visit, cut down to this one, and with its steps.
Tiling visit_tiling(const MatrixTask& grouped, Tiling tiling, const Visit& visit);

}  // namespace tpusim
