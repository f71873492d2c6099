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

/// Hears of every cycle of a run once, in order.
class SpanObserver {
 public:
  virtual ~SpanObserver() = default;
  virtual void on_span(const BusySpan& span) = 0;
};

}  // namespace tpusim
