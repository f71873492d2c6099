#pragma once

#include "sim/workload/common/options.h"

namespace tpusim::scalesim {

/// Reads a SCALE-Sim topology, which is a table of convolutions or of matmuls. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

}  // namespace tpusim::scalesim
