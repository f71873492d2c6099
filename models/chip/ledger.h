#pragma once

#include <vector>

#include "models/array/array_model.h"
#include "models/chip/activity.h"
#include "models/chip/command.h"

namespace tpusim {

/// Gives every cycle to one layer and one cause, from the commands in flight during it.
class Ledger {
 public:
  /// Books the cycles up to `now`. Call it before any of the changes below.
  void advance(Cycles now);

  void started(const Command& command);
  void finished(const Command& command);
  /// Operands entered the arrays, during a block that has started and not yet finished.
  void streamed(const PeriodicInterval& interval);
  void vmem_holds(Bytes occupancy);

  /// The counts of the layer that is running.
  Accesses& accesses() { return current().accesses; }

  /// By layer.
  std::vector<Activity> take() { return std::move(layers_); }

 private:
  Activity& current() { return layers_[layer_]; }
  [[nodiscard]] Cause cause() const;

  std::vector<Activity> layers_{1};
  size_t layer_ = 0;
  Cycles booked_;
  PerUnit<int> in_flight_;
};

}  // namespace tpusim
