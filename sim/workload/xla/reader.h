#pragma once

#include "sim/workload/common/options.h"

namespace tpusim::xla {

/// Reads StableHLO text or HLO text, whatever the file's extension. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

}  // namespace tpusim::xla
