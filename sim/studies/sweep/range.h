#pragma once

#include <string>
#include <vector>

#include "sim/support/yaml.h"

namespace tpusim {

/// The values of `{from, to, step}` or `{from, to, times}`, which may carry units. They rise from
/// `from`, and include `to` if they land on it. Throws InputError.
std::vector<std::string> expand_range(const YamlNode& range);

}  // namespace tpusim
