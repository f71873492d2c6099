#pragma once

#include "sim/workload/common/options.h"

namespace tpusim::xla {

/// StableHLO text or HLO text, whatever the file is called. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

}  // namespace tpusim::xla
