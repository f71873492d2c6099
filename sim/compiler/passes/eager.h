// What PyTorch does to a model when it runs one operator at a time.
#pragma once

#include "sim/compiler/passes/precision.h"
#include "sim/config/chip_config.h"
#include "sim/graph/graph.h"

namespace tpusim {

/// Follows `torch.autocast` under a mixed precision: the examples arrive in fp32, the operators
/// that need the range give fp32, other operators keep the widest type of their inputs, and a
/// matmul or convolution casts its operands.
void autocast(Graph& graph, std::optional<Precision> precision);

/// Whether images are NCHW, as they are in PyTorch unless a recipe for mixed precision changes
/// that.
inline bool keeps_channels_first(const CompilerPolicy& policy, std::optional<Precision> precision) {
  return policy.is_eager && policy.channels_first && !is_mixed(precision);
}

/// Where images are NCHW, copies the images that each convolution on the arrays reads and
/// writes, as cuDNN does to turn NCHW into NHWC and back.
void transpose_images(Graph& graph, const ChipConfig& chip, std::optional<Precision> precision);

/// Whether the host dispatches an operator. If not, the operator's kernel is one of several that a
/// neighbouring operator starts.
bool is_dispatched(const Graph& graph, const Operator& op);

}  // namespace tpusim
