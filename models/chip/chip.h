#pragma once

#include <vector>

#include <functional>
#include "models/chip/activity.h"
#include "models/chip/chip_spec.h"
#include "models/chip/command.h"

namespace tpusim {

class GridObserver;
class SpanObserver;

/// Ways to watch the chip, none of which changes what it does.
struct Probes {
  /// Sees the registers of the first core's PE grids, under the array models that have them.
  GridObserver* grid = nullptr;
  std::vector<SpanObserver*> spans;
  /// Hears, many times a second on any host, for how many cycles the slowest model has been at
  /// work: the arrays, or HBM if they are `timed`.
  std::function<void(Cycles)> pulse;
};

/// Builds the chip in a fresh SystemC kernel, runs every command, and returns what it did for
/// each layer.
/// Throws std::overflow_error if the run outlasts SystemC's clock.
std::vector<Activity> run_chip(const ChipSpec& spec, CommandSource& commands,
                               const Probes& probes = {});

}  // namespace tpusim
