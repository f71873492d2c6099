#pragma once

#include "sim/workload/common/options.h"

namespace tpusim::huggingface {

/// Reads a config.json; docs/guides/transformers.md says what is modelled. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

}  // namespace tpusim::huggingface
