// Loads the workload that the user names, as a graph.
#pragma once

#include "sim/workload/common/options.h"

namespace tpusim {

/// Reads a bundled name, `matmul:MxNxK`, or a file of any format. Tensors have the types that the
/// file gives, and otherwise bfloat16. Throws InputError.
Graph translate_workload(const std::string& workload, const WorkloadOptions& options = {});

/// Translates the workload, and recognises the layers that its file writes out in small operators.
Graph load_workload(const std::string& workload, const WorkloadOptions& options = {});

}  // namespace tpusim
