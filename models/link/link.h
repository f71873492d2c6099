#pragma once

#include <sysc/kernel/sc_module.h>

#include <functional>
#include <optional>

#include "models/kernel/alarm_queue.h"
#include "models/kernel/completion.h"
#include "models/link/link_spec.h"

namespace tpusim {

/// A replica's share of the links to other chips. Every replica runs the same program at the same
/// time, so what this one waits for arrives just as its own message does next door.
class Link : public sc_core::sc_module {
 public:
  /// `on_change` hears of each send that is queued (+1) and of each that ends (-1).
  Link(const sc_core::sc_module_name& name, const LinkSpec& spec, Clock clock, CompletionSink& sink,
       std::function<void(int)> on_change);

  void issue(const Send& send, Ticket ticket);

 private:
  SC_HAS_PROCESS(Link);
  void end_due();

  LinkSpec spec_;
  Clock clock_;
  CompletionSink& sink_;
  std::function<void(int)> on_change_;
  Cycles free_;
  AlarmQueue<std::optional<Ticket>> endings_;
};

}  // namespace tpusim
