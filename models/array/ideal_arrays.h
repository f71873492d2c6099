#pragma once

#include <algorithm>
#include <utility>

#include "models/array/array_model.h"
#include "models/array/finish_queue.h"
#include "models/array/fold_plan.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

/// Arrays that never load, fill or drain. A block takes only its stalls and, with `streams`, the
/// cycles in which its operands enter.
class IdealArrays : public sc_core::sc_module, public ArrayModel {
 public:
  IdealArrays(const sc_core::sc_module_name& name, const MxuSpec& mxu, Clock clock, bool streams,
              Finished finished)
      : sc_module(name),
        mxu_(mxu),
        clock_(clock),
        streams_(streams),
        finishes_("finishes", clock, std::move(finished)) {}

  void submit(const MatrixBlock& block, const Feed& feed) override {
    const FoldPlan plan = plan_folds(mxu_, block);
    const Cycles period(streams_ ? plan.stream_cycles() : 0);
    const Cycles start = std::max(cycle_now(clock_), free_);
    free_ = start + Cycles(checked_mul(period.count(), plan.waves)) + feed.stalls;
    finishes_.push(free_, {start, period, period, plan.waves});
  }

 private:
  MxuSpec mxu_;
  Clock clock_;
  bool streams_;
  FinishQueue finishes_;
  Cycles free_;
};

}  // namespace tpusim
