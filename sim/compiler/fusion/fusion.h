// Which operators share a pass over memory.
#pragma once

#include <optional>
#include <vector>

#include "sim/compiler/fusion/operator_set.h"

namespace tpusim {

/// Operators that run as one layer. What passes only between them never reaches HBM.
struct FusedGroup {
  /// A cheap operator may stand in several groups.
  OperatorSet ops;
  /// The matmul or convolution among them; there is at most one.
  std::optional<size_t> matrix;
  /// Tensors in HBM, by their storage.
  std::vector<TensorRead> reads;
  std::vector<TensorId> writes;
  /// It computes again what an earlier group did.
  bool repeated = false;
};

/// Of the operators in the group's own phase: the matmul or convolution; else the first that does
/// more than elementwise work; else the first.
const Operator& main_operator(const Graph& graph, const FusedGroup& group);

std::string layer_name(const Graph& graph, const FusedGroup& group);

/// In an order in which they can run. Views belong to no group.
std::vector<FusedGroup> fuse(const Graph& graph, const Placements& placements,
                             const ChipConfig& chip);

}  // namespace tpusim
