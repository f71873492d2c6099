#pragma once

#include "sim/workload/common/options.h"

namespace tpusim::huggingface {

/// Whether the config is of a family that is modelled, or wraps one. Throws InputError.
bool knows_family(const std::string& path);

/// Reads a config.json; docs/guides/transformers.md says what is modelled. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

}  // namespace tpusim::huggingface
