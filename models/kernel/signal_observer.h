#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "models/base/units.h"

namespace tpusim {

/// Watches the state of the clocked units, as a waveform does.
class SignalObserver {
 public:
  using Read = std::function<int64_t()>;

  virtual ~SignalObserver() = default;

  /// Called before the first cycle, once for each signal. `read` is valid until the run ends.
  virtual void declare(std::string_view scope, const std::string& name, Read read) = 0;
  /// Called in every cycle, when the signals have settled and before the arrays are stepped.
  virtual void sample(Cycles cycle) = 0;
};

}  // namespace tpusim
