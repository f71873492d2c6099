// The interface to a core's systolic arrays, which each level of detail implements.
#pragma once

#include <functional>
#include <memory>

#include "models/array/matrix_block.h"
#include "models/array/mxu_spec.h"
#include "models/base/clock.h"

namespace tpusim {

/// The cycles in which a block's operands enter the arrays: `count` runs of `length` cycles, one
/// every `period`. If there is only one run, `period` equals `length`. These are the arrays' own
/// cycles, which do not count stalls.
struct PeriodicInterval {
  Cycles begin;
  Cycles length;
  Cycles period;
  int64_t count = 0;

  bool operator==(const PeriodicInterval&) const = default;
};

/// A source of operands that the clocked arrays ask cycle by cycle.
class OperandGate {
 public:
  virtual ~OperandGate() = default;
  /// Whether the operands of the oldest unfed block have arrived for its feed cycle `step`. A block
  /// has FoldPlan::feed_cycles of them in each wave. If not, the arrays stall, and ask again in the
  /// next cycle.
  virtual bool admit(int64_t step) = 0;
};

/// How a block's operands arrive. Arrays that lack them stall: every register keeps its value.
struct Feed {
  /// Stalls that are known beforehand. They are spread evenly over the block's feed cycles.
  Cycles stalls;
  /// If set, the gate decides instead. Only the models that have registers take one.
  OperandGate* gate = nullptr;

  /// The stalls that come before the end of the first `steps` of the block's `all` feed cycles.
  [[nodiscard]] Cycles stalls_within(int64_t steps, int64_t all) const {
    return stalls - Cycles(mul_div(stalls.count(), all - steps, all));
  }
};

class GridObserver;

class ArrayModel {
 public:
  /// Called for each block in turn, from a SystemC process, on the clock edge that ends the
  /// block's last cycle.
  using Finished = std::function<void(const PeriodicInterval& streaming)>;

  virtual ~ArrayModel() = default;

  /// Queues a block. Call it on a clock edge; idle arrays start the block in the cycle that begins
  /// at that edge.
  virtual void submit(const MatrixBlock& block, const Feed& feed) = 0;
};

/// Builds the model that `mxu.model` names. The model is a SystemC module, so call this only during
/// elaboration. The `timed` model has no registers, and never calls the observer.
std::unique_ptr<ArrayModel> make_array_model(const MxuSpec& mxu, Clock clock,
                                             ArrayModel::Finished finished,
                                             GridObserver* observer = nullptr);

}  // namespace tpusim
