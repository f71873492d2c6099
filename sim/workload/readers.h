// One reader for each format. workload.cpp has the table that chooses among them.
#pragma once

#include <string>
#include <string_view>

#include "sim/workload/builder.h"
#include "sim/workload/workload.h"

namespace tpusim {

inline constexpr std::string_view kMatmulPrefix = "matmul:";

Graph read_huggingface(const std::string& path, const WorkloadOptions& options);
Graph read_matmul(const std::string& workload, const WorkloadOptions& options);
Graph read_onnx(const std::string& path, const WorkloadOptions& options);
Graph read_scalesim(const std::string& path, const WorkloadOptions& options);
Graph read_trace(const std::string& path, const WorkloadOptions& options);

/// `file` names the text in messages, and the graph unless the trace has a name.
Graph parse_trace(std::string_view text, const std::string& file, const WorkloadOptions& options);

/// "resnet" for "nets/resnet.csv".
std::string file_stem(const std::string& path);

struct MatmulSizes {
  int64_t m, n, k;
};

/// A layer on its own: an MxK input times KxN weights.
TensorId add_standalone_matmul(GraphBuilder& builder, const std::string& name, MatmulSizes sizes,
                               DataType type = DataType::BFloat16);

}  // namespace tpusim
