#pragma once

#include "models/chip/activity.h"

namespace tpusim {

/// Cycles in which no unit started or stopped.
struct BusySpan {
  Cycles begin;
  Cycles end;
  size_t layer = 0;
  PerUnit<bool> busy;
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
