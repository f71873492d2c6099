// A view of the PE grids, cycle by cycle, that is the same under `clocked` and `wired`.
#pragma once

#include <memory>
#include <span>

#include "models/array/pe_grid.h"
#include "models/base/units.h"

namespace tpusim {

/// A core's arrays at the end of a cycle. Each span has an element for every array.
struct GridSnapshot {
  Cycles cycle;
  /// What the feeder drove in this cycle.
  std::span<const GridInputs> inputs;
  std::span<const GridOutputs> outputs;
  std::span<const std::unique_ptr<PeGrid>> grids;

  [[nodiscard]] PeState pe(int64_t array, int64_t row, int64_t col) const {
    return grids[array]->pe(row, col);
  }
};

class GridObserver {
 public:
  virtual ~GridObserver() = default;

  /// Called after each cycle in which the arrays work on a block. In other cycles the arrays' clock
  /// is stopped and nothing changes. The snapshot is valid only during the call. An exception ends
  /// the run.
  virtual void on_cycle(const GridSnapshot& snapshot) = 0;
  /// Called instead for a cycle in which the arrays wait for operands.
  virtual void on_stall(Cycles /*cycle*/) {}
};

}  // namespace tpusim
