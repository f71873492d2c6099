#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "models/chip/command.h"
#include "models/chip/ledger.h"
#include "models/chip/vector_unit.h"
#include "models/link/link.h"
#include "models/memory/dma.h"
#include "models/memory/hbm.h"
#include "models/memory/sram.h"

namespace tpusim {

/// The units of one core, which take their commands from the sequencer.
class Core : public sc_core::sc_module {
 public:
  Core(const sc_core::sc_module_name& name, size_t index, const ChipSpec& chip,
       CompletionSink& sink, Ledger& ledger, GridObserver* observer);

  /// `shared` is null on a chip that has no shared memory.
  void connect(Hbm& hbm, Sram* shared, Links& links);

  Sram& vmem() { return vmem_; }

  /// `command` must live until its ticket completes.
  void issue(const Command& command, Ticket ticket);

 private:
  Dma& engine_for(const Copy& copy);
  void block_finished(const PeriodicInterval& streaming);

  size_t index_;
  const ChipSpec& chip_;
  CompletionSink& sink_;
  Ledger& ledger_;
  Sram vmem_;
  /// An engine for each pair of memories.
  Dma hbm_to_vmem_;
  std::optional<Dma> hbm_to_shared_;
  std::optional<Dma> shared_to_vmem_;
  VectorUnit vector_;
  Links* links_ = nullptr;
  std::unique_ptr<ArrayModel> arrays_;
  std::deque<Ticket> blocks_;
};

}  // namespace tpusim
