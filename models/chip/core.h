#pragma once

#include <deque>
#include <memory>

#include "models/chip/command.h"
#include "models/chip/ledger.h"
#include "models/chip/vector_unit.h"
#include "models/link/link.h"
#include "models/memory/dma.h"
#include "models/memory/vmem.h"

namespace tpusim {

/// The units of one core, which take their commands from the sequencer.
class Core : public sc_core::sc_module {
 public:
  Core(const sc_core::sc_module_name& name, size_t index, const ChipSpec& chip,
       CompletionSink& sink, Ledger& ledger, GridObserver* observer);

  Dma& dma() { return dma_; }
  Vmem& vmem() { return vmem_; }

  /// `command` must live until its ticket completes.
  void issue(const Command& command, Ticket ticket);

 private:
  void block_finished(const PeriodicInterval& streaming);

  size_t index_;
  const ChipSpec& chip_;
  CompletionSink& sink_;
  Ledger& ledger_;
  Vmem vmem_;
  Dma dma_;
  VectorUnit vector_;
  Link link_;
  std::unique_ptr<ArrayModel> arrays_;
  std::deque<Ticket> blocks_;
};

}  // namespace tpusim
