// A change to a run, as a user would type it.
#pragma once

#include <string>
#include <utility>
#include <vector>
#include "sim/driver/simulate.h"

namespace tpusim {

struct Change {
  std::string name;
  /// Options, and chip keys, with their values.
  std::vector<std::pair<std::string, std::string>> settings;

  /// Returns the flags that do the same. Throws InputError.
  std::string apply(ChipConfig& chip, RunOptions& options) const;
};

/// For a run that does not fit: the least of each kind of change that makes it fit, or if none does
/// alone, of all together.
std::vector<Change> find_remedies(const Result& result, const ChipConfig& chip,
                                  const RunOptions& options);

}  // namespace tpusim
