#pragma once

#include <deque>
#include <memory>

#include "models/array/ideal_arrays.h"
#include "models/chip/core_unit.h"
#include "models/chip/matrix_feed.h"

namespace tpusim {

/// A core's systolic arrays, fed through VMEM's matrix port. Blocks finish in the order of issue.
class ArrayUnit : public CoreUnit {
 public:
  ArrayUnit(const sc_core::sc_module_name& name, const UnitContext& context)
      : CoreUnit(name, context) {
    const ChipSpec& chip = context.spec;
    const auto finished = [this](const PeriodicInterval& streaming) { block_finished(streaming); };
    if (chip.ideal.fill_drain || chip.ideal.arrays) {
      arrays_ = std::make_unique<IdealArrays>("ideal", chip.mxu, Clock(chip.clock),
                                              !chip.ideal.arrays, finished);
    } else {
      arrays_ = make_array_model(chip.mxu, Clock(chip.clock), finished, context.grid_observer);
    }
  }

  [[nodiscard]] std::optional<Unit> busy_unit(const Command& /*command*/) const override {
    return Unit::Mxu;
  }

  void issue(const Command& command, Ticket ticket) override {
    const ChipSpec& chip = context().spec;
    const auto& multiply = std::get<Multiply>(command.work);
    const FoldPlan plan = plan_folds(chip.mxu, multiply.block);
    in_flight_.push_back(ticket);
    arrays_->submit(multiply.block, feed_period(chip, multiply.block, plan));
  }

 private:
  void block_finished(const PeriodicInterval& streaming) {
    context().ledger.streamed(context().core, streaming);
    context().sink.complete(in_flight_.front());
    in_flight_.pop_front();
  }

  std::unique_ptr<ArrayModel> arrays_;
  std::deque<Ticket> in_flight_;
};

}  // namespace tpusim
