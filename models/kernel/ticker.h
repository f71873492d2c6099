#pragma once

#include <sysc/kernel/sc_event.h>
#include <sysc/kernel/sc_module.h>

#include <functional>
#include <vector>

#include "models/base/clock.h"
#include "models/base/enum_array.h"

namespace tpusim {

/// The clock of the units that are simulated cycle by cycle. It stops while all of them are idle.
///
/// A cycle is simulated a quarter of a period after its first edge. By then every command of that
/// edge has been issued, and the arrays, which are stepped at half a period, have not yet asked for
/// their operands.
class Ticker : public sc_core::sc_module {
 public:
  enum class Phase : uint8_t { Request, Arbitrate, Settle, Observe };
  /// Does a unit's work in one phase of a cycle. Returns whether the unit needs another cycle.
  using Step = std::function<bool(Cycles now)>;

  Ticker(const sc_core::sc_module_name& name, Clock clock);

  /// The steps of one phase run in the order in which they were added.
  void add(Phase phase, Step step) { steps_[phase].push_back(std::move(step)); }
  /// Runs the clock from the next edge at or after the present time.
  void wake();

 private:
  SC_HAS_PROCESS(Ticker);

  void tick();
  void await(Cycles cycle);

  Clock clock_;
  EnumArray<Phase, std::vector<Step>, 4> steps_;
  Cycles cycle_;
  bool is_running_ = false;
  sc_core::sc_event due_;
};

}  // namespace tpusim
