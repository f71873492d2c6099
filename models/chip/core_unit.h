// The interface between a core and its units. To add a unit, implement CoreUnit in a file of its
// own, add its work to Command::work, and add a row to kCoreUnits in core.cpp.
#pragma once

#include <sysc/kernel/sc_module.h>

#include <map>
#include <optional>
#include <vector>

#include "models/chip/command.h"
#include "models/chip/ledger.h"
#include "models/chip/vmem.h"
#include "models/kernel/completion.h"
#include "models/kernel/ticker.h"
#include "models/link/link.h"
#include "models/memory/hbm.h"
#include "models/memory/sram.h"

namespace tpusim {

/// The parts of the chip that all cores share.
struct SharedParts {
  const ChipSpec& spec;
  CompletionSink& sink;
  Ledger& ledger;
  Hbm& hbm;
  /// Null on a chip that has no shared memory.
  SharedMemory* shared_memory;
  Links& links;
  /// The way of transfers to and from the cores' VMEMs.
  DmaPath& path;
  /// For each multicast that has not started, the cores that have issued their load.
  std::map<Multicast, std::vector<Endpoint>>& gathering;
  /// Null unless the chip is clocked.
  Ticker* ticker;
};

/// What a unit can connect to. Every unit's constructor takes a module name and one of these.
struct UnitContext : SharedParts {
  size_t core;
  Vmem& vmem;
  /// Null unless this core's PE grids are observed.
  GridObserver* grid_observer;
};

/// A unit of a core, which runs the commands whose work is of its kind.
class CoreUnit : public sc_core::sc_module {
 public:
  /// The busy counter that runs while `command` is in flight, if any.
  [[nodiscard]] virtual std::optional<Unit> busy_unit(const Command& command) const = 0;

  /// Starts or queues the command's work. The unit completes
  /// `ticket` on the clock edge at which the work ends, which may be during this call. `command`
  /// stays valid until then.
  virtual void issue(const Command& command, Ticket ticket) = 0;

  /// Declares what a waveform shows of the unit.
  virtual void declare(SignalObserver& /*observer*/) const {}

 protected:
  CoreUnit(const sc_core::sc_module_name& name, const UnitContext& context)
      : sc_module(name), context_(context) {}

  [[nodiscard]] const UnitContext& context() const { return context_; }

 private:
  UnitContext context_;
};

}  // namespace tpusim
