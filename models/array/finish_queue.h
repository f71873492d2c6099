#pragma once

#include <sysc/kernel/sc_event.h>
#include <sysc/kernel/sc_module.h>

#include <deque>

#include "models/array/array_model.h"

namespace tpusim {

/// Reports finished blocks on their clock edges, the same way for every model of the arrays.
class FinishQueue : public sc_core::sc_module {
 public:
  FinishQueue(const sc_core::sc_module_name& name, Clock clock, ArrayModel::Finished finished);

  /// Reports a block on the edge that begins cycle `end`. No `end` may be earlier than the
  /// previous one.
  void push(Cycles end, const PeriodicInterval& streaming);

  /// Reports each waiting block later by the cycles that `delay_of` gives for its end.
  void postpone(const std::function<Cycles(Cycles end)>& delay_of);

 private:
  SC_HAS_PROCESS(FinishQueue);

  struct Entry {
    Cycles end;
    PeriodicInterval streaming;
  };

  void report();
  void await_oldest();

  Clock clock_;
  ArrayModel::Finished finished_;
  std::deque<Entry> entries_;
  sc_core::sc_event due_;
};

}  // namespace tpusim
