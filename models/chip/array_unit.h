#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "models/array/ideal_arrays.h"
#include "models/chip/core_unit.h"
#include "models/chip/operand_ports.h"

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
    if (context.ticker != nullptr) {
      ports_.emplace(chip, context.vmem.banks, *context.ticker);
    }
  }

  [[nodiscard]] std::optional<Unit> busy_unit(const Command& /*command*/) const override {
    return Unit::Mxu;
  }

  void issue(const Command& command, Ticket ticket) override {
    const ChipSpec& chip = context().spec;
    const MatrixBlock& block = std::get<Multiply>(command.work).block;
    const FoldPlan plan = plan_folds(chip.mxu, block);
    in_flight_.push_back(ticket);
    if (ports_) {
      ports_->enqueue(block, plan, command.addresses, cycle_now(Clock(chip.clock)));
      arrays_->submit(block, {.gate = &*ports_});
    } else {
      arrays_->submit(block, {stalls_of(block, plan)});
    }
  }

 private:
  /// The fast model of the cycles for which a block waits for its port and for the banks.
  Cycles stalls_of(const MatrixBlock& block, const FoldPlan& plan) {
    const ChipSpec& chip = context().spec;
    const WaveWords words = wave_words(chip, block, plan);
    const bool is_ideal = chip.ideal.fill_drain || chip.ideal.arrays;
    const Cycles ideal_period(chip.ideal.arrays ? 0 : plan.stream_cycles());
    const Cycles of_wave = is_ideal ? std::max(Cycles(0), Cycles(words.on_one_port) - ideal_period)
                                    : port_stalls(chip, plan, words);
    Cycles stalls(checked_mul(of_wave.count(), plan.waves));
    if (Vmem& vmem = context().vmem; vmem.calendar) {
      const Cycles now = cycle_now(Clock(chip.clock));
      const Cycles start = std::max(now, fed_);
      const Cycles cycles =
          (is_ideal ? ideal_period : wave_timing(chip.mxu, plan).period) * plan.waves + stalls;
      const Cycles conflicts =
          vmem.conflicts(now, start, cycles, (words.lhs + words.rhs) * plan.waves);
      fed_ = start + cycles + conflicts;
      stalls += conflicts;
    }
    return stalls;
  }

  void block_finished(const PeriodicInterval& streaming) {
    context().ledger.streamed(context().core, streaming);
    context().sink.complete(in_flight_.front());
    in_flight_.pop_front();
  }

  std::unique_ptr<ArrayModel> arrays_;
  std::deque<Ticket> in_flight_;
  /// The clocked model of the feed. In the fast one, `fed_` is when the last block has been fed.
  std::optional<OperandPorts> ports_;
  Cycles fed_;
};

}  // namespace tpusim
