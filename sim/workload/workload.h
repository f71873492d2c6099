// Loads the workload that the user names, as a graph.
#pragma once

#include "sim/workload/common/options.h"

namespace tpusim {

/// Traces a model that lives in Python with the given shapes, and returns the path of its file.
/// Unless `at_batch` is set, the file may have any batch. Throws InputError.
using Tracer = std::function<std::string(const WorkloadOptions& shapes, bool at_batch)>;

/// Until the next call, every workload stands for the tracer's model. An empty tracer ends that.
void set_tracer(Tracer tracer);

/// Reads a bundled name, `matmul:MxNxK`, or a file of any format. Tensors have the types that the
/// file gives, and otherwise bfloat16. Throws InputError.
Graph translate_workload(const std::string& workload, const WorkloadOptions& options = {});

/// Translates the workload, and recognises the layers that its file writes out in small operators.
Graph load_workload(const std::string& workload, const WorkloadOptions& options = {});

}  // namespace tpusim
