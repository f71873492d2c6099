// Loads the workload that the user names, as a graph.
#pragma once

#include "sim/workload/common/options.h"

namespace tpusim {

/// Reads a bundled name, `matmul:MxNxK`, or a file of any format. Tensors have the types that the
/// file gives, and otherwise bfloat16. Throws InputError.
Graph load_workload(const std::string& workload, const WorkloadOptions& options = {});

}  // namespace tpusim
