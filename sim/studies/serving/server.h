// A server under load: its latencies, and the highest rate that keeps to targets for them.
#pragma once

#include <functional>

#include "sim/studies/serving/serving.h"

namespace tpusim {

/// The requests of the trace, or else `count` that are alike and arrive at once. Throws InputError.
RequestList list_requests(const ServingRequest& request, int64_t count);

/// The default number of requests.
int64_t usual_count(const ServingRequest& request, int64_t replicas);

/// `options` must fix the mesh of a slice. Throws InputError.
Serving serve_load(const ChipConfig& chip, const RunOptions& options, const ServingRequest& request,
                   const std::function<void(double)>& progress);

/// The chip with only the memory that the server takes.
ChipConfig with_server_memory(ChipConfig chip, const ServingRequest& request);

}  // namespace tpusim
