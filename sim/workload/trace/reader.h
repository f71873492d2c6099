#pragma once

#include "sim/workload/common/options.h"

namespace tpusim::trace {

/// Reads a YAML trace, of layers or in the explicit form. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

/// `file` names the text in messages, and the graph unless the trace has a name.
Graph parse(std::string_view text, const std::string& file, const WorkloadOptions& options);

}  // namespace tpusim::trace
