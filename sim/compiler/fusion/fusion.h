// Fusion decides which operators share a pass over memory. A fused group is one loop, so an
// operator can join a group only if its inputs are available at each step of that loop:
//
//    elementwise --.                                    .-- elementwise: the same elements
//    producers,     >--  at most one matmul or  -------<
//    redone in each-'    convolution, tile by tile      '-- a reduction: its result is whole only
//    group that reads them                                  when the loop ends, so nothing follows
//
// Consumers join groups first, working from the start of the graph. Producers then move into their
// readers' groups, working from the end of the graph.
#pragma once

#include <optional>
#include <vector>

#include "sim/compiler/fusion/operator_set.h"

namespace tpusim {

/// Operators that run as one layer. A tensor that passes only between them never reaches HBM.
struct FusedGroup {
  /// The group's operators. A cheap operator may be duplicated into several groups.
  OperatorSet ops;
  /// The group's matmul or convolution. A group has at most one.
  std::optional<size_t> matrix;
  /// The HBM tensors that the group reads and writes, each identified by its storage tensor.
  std::vector<TensorRead> reads;
  std::vector<TensorId> writes;
  /// The group rematerializes the results of an earlier group.
  bool repeated = false;
};

/// The operator that represents the group, chosen among the operators in the group's own phase. It
/// is the matmul or convolution; else the first operator that does more than elementwise work; else
/// the first operator whose result is as large as the last operator's.
const Operator& main_operator(const Graph& graph, const FusedGroup& group);

std::string layer_name(const Graph& graph, const FusedGroup& group);

/// Merges each group of purely elementwise work into the groups that read it, where that adds no
/// HBM traffic. With several readers the work is repeated in each, so transcendental work is merged
/// only into a single reader. With `only_views`, only slices and broadcasts are, which copy nothing
/// in PyTorch.
void fuse_producers(const Graph& graph, const Placements& placements, bool only_views,
                    std::vector<FusedGroup>& groups);

/// Partitions the operators into fused groups, returned in a valid execution order. Views belong to
/// no group.
std::vector<FusedGroup> fuse(const Graph& graph, const Placements& placements,
                             const ChipConfig& chip);

}  // namespace tpusim
