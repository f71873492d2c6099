// A standalone matmul, given as `matmul:MxNxK`, as a layer of a trace or as a row of a SCALE-Sim
// table.
#pragma once

#include "sim/graph/builder.h"
#include "sim/workload/common/options.h"

namespace tpusim {

inline constexpr std::string_view kMatmulPrefix = "matmul:";

struct MatmulSizes {
  int64_t m, n, k;
};

/// An MxK input times KxN weights.
TensorId add_standalone_matmul(GraphBuilder& builder, const std::string& name, MatmulSizes sizes,
                               DataType type = DataType::BFloat16);

Graph read_matmul(const std::string& workload, const WorkloadOptions& options);

}  // namespace tpusim
