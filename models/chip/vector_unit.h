#pragma once

#include <algorithm>

#include "models/chip/core_unit.h"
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
  }

  [[nodiscard]] std::optional<Unit> busy_unit(const Command& command) const override {
    return std::holds_alternative<Delay>(command.work) ? std::nullopt : std::optional(Unit::Vector);
  }

  void issue(const Command& command, Ticket ticket) override {
    const ChipSpec& chip = context().spec;
    const Clock clock(chip.clock);
    const auto* work = std::get_if<VectorWork>(&command.work);
    const Cycles duration =
        work == nullptr ? std::get<Delay>(command.work).cycles : loop_duration(chip, *work);
    free_ = std::max(free_, cycle_now(clock)) + duration;
    endings_.add(clock.edge(free_), ticket);
  }

 private:
  SC_HAS_PROCESS(VectorUnit);

  void end_due() {
    Kernel::guarded(
        [this] { endings_.take_due([this](Ticket ticket) { context().sink.complete(ticket); }); });
  }

  Cycles free_;
  AlarmQueue<Ticket> endings_;
};

}  // namespace tpusim
