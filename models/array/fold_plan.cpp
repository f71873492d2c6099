#include "models/array/fold_plan.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "models/base/integer.h"

namespace tpusim {
namespace {

int64_t at_least_one(double ratio) { return ratio > 1 ? std::llround(ratio) : 1; }

}  // namespace

FoldPlan plan_folds(const MxuSpec& mxu, const MatrixBlock& block) {
  const double rate = mxu.rate[block.type];
  if (rate <= 0) {
    throw std::invalid_argument("the MXUs do not multiply a block's type");
  }
  const LoopMapping mapping = loop_mapping(mxu.dataflow);
  const EnumArray<Loop, int64_t, 3> extent{{block.m, block.n, block.depth()}};
  FoldPlan plan;
  plan.row_folds = ceil_div(extent[mapping.rows], mxu.rows);
  plan.col_folds = ceil_div(extent[mapping.cols], mxu.cols);
  plan.sharers = mapping.sums_stay() ? 1 : mxu.rows_per_cycle;
  plan.steps = ceil_div(extent[mapping.time], block.slices * plan.sharers);
  (mapping.sums_stay() ? plan.steps : plan.row_folds) *= block.taps;
  plan.folds = block.groups * block.slices * plan.row_folds * plan.col_folds * plan.sharers;
  (mapping.sums_stay() ? plan.steps : plan.folds) *= block.passes;
  plan.arrays = mxu.count * mxu.rows_per_cycle * at_least_one(rate);
  plan.hold = rate < 1 ? at_least_one(1 / rate) : 1;
  // A sum that stays in its PE must leave the pipeline before the next product is added to it.
  plan.hold = std::max(plan.hold, mapping.sums_stay() ? mxu.pipeline : 1);
  const int64_t load = mapping.sums_stay() ? 0 : mxu.bus_cycles();
  plan.feed_cycles =
      mxu.overlap ? std::max(load, plan.stream_cycles()) : load + plan.stream_cycles();
  plan.waves = ceil_div(plan.folds, plan.arrays);
  return plan;
}

int64_t most_arrays(const MxuSpec& mxu) {
  return mxu.count * mxu.rows_per_cycle * at_least_one(std::ranges::max(mxu.rate.values));
}

}  // namespace tpusim
