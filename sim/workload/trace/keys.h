// Reading one layer of a trace: what the files of each family of layers share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/workload/trace/layers.h"

namespace tpusim::trace {

GraphBuilder& builder(const TraceLayer& layer);

int64_t integer(const TraceLayer& layer, std::string_view key, int64_t otherwise);
/// False unless it is given.
bool flag(const TraceLayer& layer, std::string_view key);
/// At least 1, and required unless there is a default.
int64_t size(const TraceLayer& layer, std::string_view key);
int64_t size(const TraceLayer& layer, std::string_view key, int64_t otherwise);
Shape list(const TraceLayer& layer, std::string_view key);

/// Refuses any other number of inputs.
const std::vector<TensorId>& inputs(const TraceLayer& layer, size_t count);
TensorId input(const TraceLayer& layer);
Shape input_shape(const TraceLayer& layer);

/// A new parameter, `LAYER/role`; later layers may read `LAYER/weights`. Unless the layer has a
/// `weight_type`, its type is `type`, or else that of the layer's input.
TensorId weights(const TraceLayer& layer, const std::string& role, Shape shape,
                 std::optional<DataType> type = {});
TensorId with_bias(const TraceLayer& layer, TensorId x, int64_t axis);

std::vector<LayerKind> image_kinds();
std::vector<LayerKind> transformer_kinds();

}  // namespace tpusim::trace
