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
  /// The matmul or convolution among them; there is at most one.
  std::optional<size_t> matrix;
  /// Tensors in HBM, by their storage.
  std::vector<TensorRead> reads;
  std::vector<TensorId> writes;
  /// It computes again what an earlier group did.
  bool repeated = false;
};

/// Of the operators in the group's own phase: the matmul or convolution; else the first that does
/// more than elementwise work; else the first that is as large as the last.
const Operator& main_operator(const Graph& graph, const FusedGroup& group);

std::string layer_name(const Graph& graph, const FusedGroup& group);

/// Dissolves each group of purely elementwise work into its readers, where that does not add to
/// the traffic. With several readers the work is done again in each, unless it is transcendental.
void fuse_producers(const Graph& graph, const Placements& placements,
                    std::vector<FusedGroup>& groups);

/// In an order in which they can run. Views belong to no group.
std::vector<FusedGroup> fuse(const Graph& graph, const Placements& placements,
                             const ChipConfig& chip);

}  // namespace tpusim
