#pragma once

#include "sim/workload/common/options.h"

namespace tpusim::onnx {

/// Reads an ONNX model, and skips its weights. Throws InputError.
Graph read(const std::string& path, const WorkloadOptions& options);

}  // namespace tpusim::onnx
