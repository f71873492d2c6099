#pragma once

#include <algorithm>

#include "models/chip/core_unit.h"
#include "models/chip/vector_pipeline.h"
#include "models/kernel/alarm_queue.h"
#include "models/kernel/kernel.h"

namespace tpusim {

/// A core's vector unit. It runs one loop at a time, in the order of issue.
class VectorUnit : public CoreUnit {
 public:
  VectorUnit(const sc_core::sc_module_name& name, const UnitContext& context)
      : CoreUnit(name, context) {
    SC_METHOD(end_due);
    sensitive << endings_.event();
    dont_initialize();
    if (context.ticker != nullptr) {
      pipeline_.emplace(context.spec, context.vmem.banks, *context.ticker,
                        [this](Ticket ticket, Cycles end) { end_at(ticket, end); });
    }
  }

  void declare(SignalObserver& observer) const override {
    if (pipeline_) {
      pipeline_->declare(observer);
    }
  }

  [[nodiscard]] std::optional<Unit> busy_unit(const Command& command) const override {
    return std::holds_alternative<Delay>(command.work) ? std::nullopt : std::optional(Unit::Vector);
  }

  void issue(const Command& command, Ticket ticket) override {
    const ChipSpec& chip = context().spec;
    const Cycles now = cycle_now(Clock(chip.clock));
    const auto* work = std::get_if<VectorWork>(&command.work);
    const VectorLoop loop = work != nullptr
                                ? plan_loop(chip, *work)
                                : VectorLoop{.setup = std::get<Delay>(command.work).cycles};
    if (pipeline_) {
      pipeline_->enqueue(loop, command.addresses, ticket, now);
      return;
    }
    const Cycles start = std::max(free_, now) + loop.setup;
    const Cycles cycles = pipeline_cycles(chip, loop);
    const int64_t words =
        loop.stages[VectorStage::Load].operations + loop.stages[VectorStage::Store].operations;
    free_ = start + cycles + context().vmem.conflicts(now, start, cycles, words);
    end_at(ticket, free_);
  }

 private:
  SC_HAS_PROCESS(VectorUnit);

  void end_at(Ticket ticket, Cycles end) {
    endings_.add(Clock(context().spec.clock).edge(end), ticket);
  }

  void end_due() {
    Kernel::guarded(
        [this] { endings_.take_due([this](Ticket ticket) { context().sink.complete(ticket); }); });
  }

  /// The clocked model. Without it, loops are timed by their closed form.
  std::optional<VectorPipeline> pipeline_;
  Cycles free_;
  AlarmQueue<Ticket> endings_;
};

}  // namespace tpusim
