#pragma once

#include <memory>
#include <vector>

#include "models/array/accumulators.h"
#include "models/array/array_model.h"
#include "models/array/feeder.h"
#include "models/array/finish_queue.h"
#include "models/array/grid_observer.h"

namespace tpusim {

/// The `clocked` and `wired` models, which differ only in their PE grids. The feeder, the grids and
/// the accumulators are stepped in every cycle in which a block is in flight.
class ClockedArrays : public sc_core::sc_module, public ArrayModel {
 public:
  ClockedArrays(const sc_core::sc_module_name& name, const MxuSpec& mxu, Clock clock,
                Finished finished, GridObserver* observer);

  void submit(const MatrixBlock& block, const Feed& feed) override;

 private:
  SC_HAS_PROCESS(ClockedArrays);

  void tick();
  bool begin_cycles();
  void end_cycles();
  void await_cycle(Cycles cycle);

  Clock clock_;
  Feeder feeder_;
  std::vector<std::unique_ptr<PeGrid>> grids_;
  /// Indexed by cycle and then by grid, for the cycles that are stepped in one call.
  std::vector<std::vector<GridInputs>> inputs_;
  std::vector<std::vector<GridOutputs>> outputs_;
  Accumulators accumulators_;
  FinishQueue finishes_;
  GridObserver* observer_;
  int deltas_waited_ = 0;
  int64_t blocks_in_flight_ = 0;
  /// The next cycle to step, and the number of cycles that are stepped in the same call.
  Cycles cycle_;
  int64_t cycles_ = 1;
  /// The stalls so far, by which the feeder's time is behind the core's.
  Cycles stalled_;
  sc_core::sc_event mid_cycle_;
};

}  // namespace tpusim
