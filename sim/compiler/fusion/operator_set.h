// Queries on a subset of a graph's operators.
#pragma once

#include <vector>

#include "sim/compiler/passes/placement.h"

namespace tpusim {

/// Indices into the graph's operators, ascending.
using OperatorSet = std::vector<size_t>;

/// A tensor in HBM, identified by its storage tensor, and the bytes read from it. A slice reads
/// only its part. A gather reads a row for each index, so it may read more than the tensor's size.
struct TensorRead {
  TensorId tensor = -1;
  Bytes bytes;
};

/// The tensors that `ops` read and do not write, in the order of first use.
std::vector<TensorRead> outside_reads(const Graph& graph, const Placements& placements,
                                      const OperatorSet& ops);

/// The number of separately indexed rows that a gather reads or a scatter writes.
int64_t indexed_rows(const Graph& graph, const Operator& op);

/// The operators in `ops` that the tensors depend on, through `ops` alone.
OperatorSet ancestors(const Graph& graph, const Placements& placements, const OperatorSet& ops,
                      const std::vector<TensorId>& tensors);

}  // namespace tpusim
