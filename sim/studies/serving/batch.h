// One batch whose requests start together: its prefill, and then decoding with a growing KV cache.
#pragma once

#include <functional>

#include "sim/studies/serving/serving.h"

namespace tpusim {

/// Simulates the prefill and a sample of the decoding steps. `options` must fix the mesh of a
/// slice. Throws InputError.
Serving serve_batch(const ChipConfig& chip, const RunOptions& options,
                    const ServingRequest& request, const std::function<void(double)>& progress);

}  // namespace tpusim
