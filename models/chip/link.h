#pragma once

#include <sysc/kernel/sc_module.h>

#include <optional>

#include "models/chip/command.h"
#include "models/chip/ledger.h"
#include "models/kernel/alarm_queue.h"
#include "models/kernel/completion.h"

namespace tpusim {

/// A replica's share of the links to other chips. Every replica runs the same program at the same
/// time, so what this one waits for arrives just as its own message does next door.
class Link : public sc_core::sc_module {
 public:
  Link(const sc_core::sc_module_name& name, const ChipSpec& chip, CompletionSink& sink,
       Ledger& ledger);

  void issue(const Send& send, Ticket ticket);

 private:
  SC_HAS_PROCESS(Link);
  void end_due();

  LinkSpec spec_;
  Clock clock_;
  CompletionSink& sink_;
  Ledger& ledger_;
  Cycles free_;
  AlarmQueue<std::optional<Ticket>> endings_;
};

}  // namespace tpusim
