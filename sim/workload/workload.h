// From what the user names to a graph.
#pragma once

#include <optional>
#include <string>

#include "sim/workload/graph.h"

namespace tpusim {

/// The options that decide a graph's shapes. One that is not set keeps the workload's own value.
struct WorkloadOptions {
  std::optional<int64_t> batch;
};

/// Reads a bundled name, `matmul:MxNxK`, a YAML trace or a SCALE-Sim CSV. Tensors have the file's
/// types, else bfloat16. Throws InputError.
Graph load_workload(const std::string& workload, const WorkloadOptions& options = {});

}  // namespace tpusim
