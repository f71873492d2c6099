#pragma once

#include "sim/workload/common/options.h"

namespace tpusim::scalesim {

/// Reads a topology of SCALE-Sim's: a table of convolutions or of matmuls. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

}  // namespace tpusim::scalesim
