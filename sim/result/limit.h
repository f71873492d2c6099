// What limits a layer or a run, by its critical path.
#pragma once

#include <string>
#include <string_view>

#include "models/chip/activity.h"

namespace tpusim {

struct Limit {
  /// As `bound` has it.
  std::string_view unit;
  std::string_view words;
  /// Of the unit, whichever of its waits the words name.
  double share = 0;

  /// What the words call "HBM" becomes `memory`.
  [[nodiscard]] std::string cause(std::string_view memory) const;
  /// "Limited by HBM bandwidth, with 93% of the critical path."
  [[nodiscard]] std::string sentence(std::string_view memory) const;
};

Limit find_limit(const PerWait<Cycles>& critical_path);

}  // namespace tpusim
