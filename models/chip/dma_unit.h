#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <string>

#include "models/chip/core_unit.h"
#include "models/memory/dma.h"

namespace tpusim {

/// A core's DMA engines, one for each pair of memories.
class DmaUnit : public CoreUnit {
 public:
  DmaUnit(const sc_core::sc_module_name& name, const UnitContext& context)
      : CoreUnit(name, context) {
    const ChipSpec& chip = context.spec;
    const auto build = [&](std::optional<Dma>& engine, const char* label, const DmaSpec& spec,
                           auto& outer, PortBandwidth rate, DmaPath* path) {
      engine.emplace(label, spec, rate, path, Clock(chip.clock), context.sink);
      engine->outer.bind(outer.socket);
    };
    // Data from an ideal HBM is there at once, but must still cross the cache and the network.
    const DmaSpec at_once{.outstanding = std::numeric_limits<int64_t>::max()};
    const bool is_ideal = chip.ideal_memory();
    DmaSpec to_vmem = is_ideal ? at_once : chip.dma;
    if (chip.has_cache()) {
      to_vmem.cache = chip.cmem;
    }
    build(hbm_to_vmem_, "hbm_to_vmem", to_vmem, context.hbm, chip.hbm_peak(),
          is_ideal && !chip.has_path_to_hbm() ? nullptr : &context.path);
    if (context.shared_memory != nullptr) {
      build(hbm_to_shared_, "hbm_to_shared", chip.dma, context.hbm, chip.hbm_peak(),
            is_ideal ? nullptr : context.shared_memory);
      build(shared_to_vmem_, "shared_to_vmem", chip.dma, *context.shared_memory,
            chip.shared_memory().read_bandwidth, chip.ideal.on_chip ? nullptr : &context.path);
    }
  }

  void declare(SignalObserver& observer) const override {
    for (const std::optional<Dma>* engine : {&hbm_to_vmem_, &hbm_to_shared_, &shared_to_vmem_}) {
      if (engine->has_value()) {
        const Dma& dma = **engine;
        const std::string name = dma.basename();
        observer.declare("dma", name + "_in_flight", [&dma] { return dma.in_flight(); });
        observer.declare("dma", name + "_waiting", [&dma] { return dma.waiting(); });
      }
    }
  }

  [[nodiscard]] std::optional<Unit> busy_unit(const Command& command) const override {
    return std::get<Copy>(command.work).outer == Space::Hbm ? Unit::Hbm : Unit::OnChip;
  }

  void issue(const Command& command, Ticket ticket) override {
    const auto& copy = std::get<Copy>(command.work);
    const VmemAddresses& addresses = command.addresses;
    const Endpoint own{command.core, copy.is_store() ? addresses.reads[0] : addresses.write,
                       ticket};
    if (command.multicast.cores == 1) {
      engine_for(copy).issue(copy, {&own, 1});
      return;
    }
    // The core that is ready last runs the transfer for all.
    std::vector<Endpoint>& ready = context().gathering[command.multicast];
    ready.push_back(own);
    if (std::ssize(ready) == command.multicast.cores) {
      std::ranges::sort(ready, {}, &Endpoint::core);
      engine_for(copy).issue(copy, context().gathering.extract(command.multicast).mapped());
    }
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
