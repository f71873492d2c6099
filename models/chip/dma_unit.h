#pragma once

#include <optional>

#include "models/chip/core_unit.h"
#include "models/memory/dma.h"

namespace tpusim {

/// A core's DMA engines, one for each pair of memories.
class DmaUnit : public CoreUnit {
 public:
  DmaUnit(const sc_core::sc_module_name& name, const UnitContext& context)
      : CoreUnit(name, context) {
    const auto build = [&](std::optional<Dma>& engine, const char* label, auto& outer, Sram& inner,
                           bool is_ideal) {
      const ChipSpec& chip = context.spec;
      engine.emplace(label, chip.dma, is_ideal, Clock(chip.clock), context.sink);
      engine->outer.bind(outer.socket);
      engine->inner.bind(inner.socket);
    };
    const bool ideal_hbm = context.spec.ideal_memory();
    build(hbm_to_vmem_, "hbm_to_vmem", context.hbm, context.vmem, ideal_hbm);
    if (context.shared_memory != nullptr) {
      build(hbm_to_shared_, "hbm_to_shared", context.hbm, *context.shared_memory, ideal_hbm);
      build(shared_to_vmem_, "shared_to_vmem", *context.shared_memory, context.vmem,
            context.spec.ideal.on_chip);
    }
  }

  [[nodiscard]] std::optional<Unit> busy_unit(const Command& command) const override {
    return std::get<Copy>(command.work).outer == Space::Hbm ? Unit::Hbm : Unit::OnChip;
  }

  void issue(const Command& command, Ticket ticket) override {
    const auto& copy = std::get<Copy>(command.work);
    engine_for(copy).issue(copy, ticket);
  }

 private:
  Dma& engine_for(const Copy& copy) {
    if (copy.outer == Space::Shared) {
      return shared_to_vmem_.value();
    }
    return copy.inner == Space::Shared ? hbm_to_shared_.value() : *hbm_to_vmem_;
  }

  std::optional<Dma> hbm_to_vmem_;
  /// These two exist only on a chip that has shared memory.
  std::optional<Dma> hbm_to_shared_;
  std::optional<Dma> shared_to_vmem_;
};

}  // namespace tpusim
