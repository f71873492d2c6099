#include "models/array/fold_plan.h"

#include "models/numerics/integer.h"

namespace tpusim {

FoldPlan plan_folds(const MxuSpec& mxu, const MatrixBlock& block) {
  const LoopMapping mapping = loop_mapping(mxu.dataflow);
  const EnumArray<Loop, int64_t, 3> extent{{block.m, block.n, block.k}};
  FoldPlan plan;
  plan.row_folds = ceil_div(extent[mapping.rows], mxu.rows);
  plan.col_folds = ceil_div(extent[mapping.cols], mxu.cols);
  plan.steps = ceil_div(extent[mapping.time], block.slices);
  (mapping.sums_stay() ? plan.steps : plan.row_folds) *= block.taps;
  plan.folds = block.groups * block.slices * plan.row_folds * plan.col_folds;
  plan.waves = ceil_div(plan.folds, mxu.count);
  return plan;
}

}  // namespace tpusim
