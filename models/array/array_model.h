// The interface to a core's systolic arrays, which each level of detail implements.
#pragma once

#include <functional>
#include <memory>

#include "models/array/matrix_block.h"
#include "models/array/mxu_spec.h"
#include "models/base/clock.h"

namespace tpusim {

/// The cycles in which a block's operands enter the arrays: `count` runs of `length` cycles, one
/// every `period`. If there is only one run, `period` equals `length`.
struct PeriodicInterval {
  Cycles begin;
  Cycles length;
  Cycles period;
  int64_t count = 0;

  bool operator==(const PeriodicInterval&) const = default;
};

class GridObserver;

class ArrayModel {
 public:
  /// Called for each block in turn, from a SystemC process, on the clock edge that ends the
  /// block's last cycle.
  using Finished = std::function<void(const PeriodicInterval& streaming)>;

  virtual ~ArrayModel() = default;

  /// Queues a block. Call it on a clock edge; idle arrays start the block in the cycle that begins
  /// at that edge. Consecutive waves start at least `min_period` apart, including this block's last
  /// wave and the next block's first.
  virtual void submit(const MatrixBlock& block, Cycles min_period) = 0;
};

/// Builds the model that `mxu.model` names. The model is a SystemC module, so call this only during
/// elaboration. The `timed` model has no registers, and never calls the observer.
std::unique_ptr<ArrayModel> make_array_model(const MxuSpec& mxu, Clock clock,
                                             ArrayModel::Finished finished,
                                             GridObserver* observer = nullptr);

}  // namespace tpusim
