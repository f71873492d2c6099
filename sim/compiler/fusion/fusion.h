// Which operators share a pass over memory. A group is one loop, so an operator can be in it only
// if what it reads is there at each step of that loop:
//
//    elementwise --.                                    .-- elementwise: the same elements
//    producers,     >--  at most one matmul or  -------<
//    redone in each-'    convolution, tile by tile      '-- a reduction: its result is whole only
//    group that reads them                                  when the loop ends, so nothing follows
//
// Consumers join first, from the start of the graph. Producers then move in, from its end.
#pragma once

#include <optional>
#include <vector>

#include "sim/compiler/fusion/operator_set.h"

namespace tpusim {

/// Operators that run as one layer. What passes only between them never reaches HBM.
struct FusedGroup {
  /// A cheap operator may stand in several groups.
  OperatorSet ops;
  /// The group's matmul or convolution. A group has at most one.
  std::optional<size_t> matrix;
  /// The HBM tensors that the group reads and writes, each identified by its storage tensor.
  std::vector<TensorRead> reads;
  std::vector<TensorId> writes;
  /// The group rematerializes the results of an earlier group.
  bool repeated = false;
};

/// The operator that represents the group, chosen among those in the group's own phase: the matmul
/// or convolution; else the first operator that does more than elementwise work; else the first
/// that is as large as the last.
const Operator& main_operator(const Graph& graph, const FusedGroup& group);

std::string layer_name(const Graph& graph, const FusedGroup& group);

/// Dissolves each group of purely elementwise work into its readers, where that does not add to
/// the traffic. With several readers the work is done again in each, unless it is transcendental.
void fuse_producers(const Graph& graph, const Placements& placements,
                    std::vector<FusedGroup>& groups);

/// Partitions the operators into fused groups, returned in a valid execution order. Views belong to
/// no group.
std::vector<FusedGroup> fuse(const Graph& graph, const Placements& placements,
                             const ChipConfig& chip);

}  // namespace tpusim
