// A change to a run, as a user would type it.
#pragma once

#include <string>
#include <utility>
#include <vector>
#include "sim/driver/simulate.h"

namespace tpusim {

struct Change {
  std::string name;
  /// The options and chip keys to set, with their values.
  std::vector<std::pair<std::string, std::string>> settings;

  /// Applies the change, and returns the command-line flags that make it. Throws InputError.
  std::string apply(ChipConfig& chip, RunOptions& options) const;
};

/// For a run that does not fit, returns the smallest change of each kind that makes it fit. If no
/// kind suffices alone, returns the smallest combination of kinds that does.
std::vector<Change> find_remedies(const Result& result, const ChipConfig& chip,
                                  const RunOptions& options);

}  // namespace tpusim
