#pragma once

#include <functional>
#include <vector>

#include "models/chip/activity.h"
#include "models/chip/chip_spec.h"
#include "models/chip/command.h"

namespace tpusim {

class GridObserver;
class SignalObserver;
class SpanObserver;

/// Ways to watch the chip, none of which changes what it does.
struct Probes {
  /// Observes the registers of one core's PE grids, under the array models that have
  /// registers.
  GridObserver* grid = nullptr;
  std::vector<SpanObserver*> spans;
  /// Find the command that the first core's arrays wait for whenever they are idle.
  bool watches_waits = false;
  /// A progress callback, called many times a second on any host. Its argument is the number of
  /// cycles for which the slowest model to simulate has been busy: the arrays, or HBM if the arrays
  /// are `timed`.
  std::function<void(Cycles)> pulse;
  /// Observes one core's other units, on a clocked chip.
  SignalObserver* signals = nullptr;
  /// The core that `grid` and `signals` observe.
  size_t core = 0;

  [[nodiscard]] bool has_observers() const {
    return grid != nullptr || !spans.empty() || signals != nullptr;
  }
};

/// Builds the chip in a fresh SystemC kernel, runs every command, and returns each layer's
/// activity. Throws std::overflow_error if the run outlasts SystemC's clock, and std::logic_error
/// if a command waits for something that never happens.
std::vector<Activity> run_chip(const ChipSpec& spec, CommandSource& commands,
                               const Probes& probes = {});

}  // namespace tpusim
