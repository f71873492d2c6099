#pragma once

#include <optional>

#include "models/chip/activity.h"
#include "models/chip/command.h"

namespace tpusim {

/// A command that a unit is running.
struct IssuedCommand {
  Command command;
  /// The busy counter that runs meanwhile, if any.
  std::optional<Unit> unit;
  /// For an HBM transfer that has a DMA slot, the cycle in which idle HBM would give its first
  /// data.
  Cycles first_data;
  /// A copy has been given a DMA slot. Of the loads of a multicast, only the first core's is.
  bool has_slot = false;
};

/// Cycles in which no unit started or stopped.
struct BusySpan {
  Cycles begin;
  Cycles end;
  size_t layer = 0;
  PerUnit<bool> busy;
  /// Under Probes::watches_waits, the command that the first core's idle arrays wait for. Null
  /// while they work, and until the program has been launched.
  const IssuedCommand* awaited = nullptr;
};

/// Is told of every cycle of a run exactly once, and of every transfer, in time order.
class SpanObserver {
 public:
  virtual ~SpanObserver() = default;
  virtual void on_span(const BusySpan& /*span*/) {}
  virtual void transfer_started(const Copy& /*copy*/, Cycles /*now*/) {}
  virtual void transfer_finished(const Copy& /*copy*/, Cycles /*now*/) {}
};

}  // namespace tpusim
