#pragma once

#include <sysc/kernel/sc_module.h>

#include "models/chip/vector_work.h"
#include "models/kernel/alarm_queue.h"
#include "models/kernel/completion.h"

namespace tpusim {

/// Runs one loop at a time, in the order of their arrival.
class VectorUnit : public sc_core::sc_module {
 public:
  VectorUnit(const sc_core::sc_module_name& name, const ChipSpec& chip, CompletionSink& sink);

  void issue(const VectorWork& work, Ticket ticket);

 private:
  SC_HAS_PROCESS(VectorUnit);
  void end_due();

  const ChipSpec& chip_;
  CompletionSink& sink_;
  Cycles free_;
  AlarmQueue<Ticket> endings_;
};

}  // namespace tpusim
