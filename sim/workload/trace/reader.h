#pragma once

#include "sim/support/yaml.h"
#include "sim/workload/common/options.h"

namespace tpusim::trace {

/// Reads a YAML trace, of layers or in the explicit form. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

/// `file` names the trace in messages. It also names the graph, unless the trace has a `name`.
Graph parse(const YamlNode& root, const std::string& file, const WorkloadOptions& options);

}  // namespace tpusim::trace
