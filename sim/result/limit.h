// Finds the unit that limits a layer or a run, from its critical path.
#pragma once

#include <string>
#include <string_view>

#include "models/chip/activity.h"

namespace tpusim {

struct Limit {
  /// The unit's name, as in a result's `bound`.
  std::string_view unit;
  std::string_view description;
  /// The unit's share of the critical path. It includes all waits for that unit, even though
  /// `description` names only the longest.
  double share = 0;

  /// Returns `description`, with "HBM" replaced by `memory`, the name of this chip's off-chip
  /// memory.
  [[nodiscard]] std::string cause(std::string_view memory) const;
  /// "Limited by HBM bandwidth, with 93% of the critical path."
  [[nodiscard]] std::string sentence(std::string_view memory) const;
};

Limit find_limit(const PerWait<Cycles>& critical_path);

}  // namespace tpusim
